// Asking the kernel whether a page can be read, where a wrong guess would be a crash.
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

// The kernel fetches the mask before it finds that the request means nothing. Unlike
// process_vm_readv(), no sandbox forbids this call.
static inline bool page_is_readable(uint64_t address)
{
	const int no_such_request = SIG_SETMASK + 1;
	uint64_t page = ALIGN_DOWN(address, CPU_PAGE_SIZE);
	return page &&
	       SYS(rt_sigprocmask, no_such_request, page, NULL, sizeof(uint64_t)) == -EINVAL;
}
