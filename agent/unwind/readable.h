// Asking the kernel whether a page can be read, where a wrong guess would be a crash.
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <time.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

// A futex wait reads the word, and returns at once. Unlike process_vm_readv(), no sandbox forbids
// it.
static inline bool page_is_readable(uint64_t address)
{
	const struct timespec no_time = { 0 };
	long result = SYS(futex, ALIGN_DOWN(address, CPU_PAGE_SIZE), FUTEX_WAIT_PRIVATE, 0x6c617474,
			  &no_time);
	return !result || result == -EAGAIN || result == -ETIMEDOUT || result == -EINTR;
}
