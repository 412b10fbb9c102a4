// A hold: a thread of the target waits for the engine, at a place where it has no lock of libc, the
// loader or the allocator. It says so in the arguments that its futex call has no use for. Anyone
// who may trace the thread sees those, and nobody else can put them there.
#pragma once

#include <linux/futex.h>
#include <stdbool.h>
#include <time.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

#define HOLD_MARK 0x31646c6f6874616cULL // "lathold1"
#define HOLD_MARK_ARGUMENT 5
#define HOLD_TOKEN_ARGUMENT 4

// `token` says whom it waits for.
static inline void hold_sleep(_Atomic uint32_t *word, uint32_t expected, int64_t timeout_ns,
			      uint64_t token)
{
	struct timespec timeout = { timeout_ns / NS_PER_S, timeout_ns % NS_PER_S };
	cpu_syscall(SYS_futex, (long)word, FUTEX_WAIT, expected, (long)&timeout, (long)token,
		    (long)HOLD_MARK);
}

static inline bool is_hold(long number, const uint64_t *arguments)
{
	return number == SYS_futex && arguments[HOLD_MARK_ARGUMENT] == HOLD_MARK;
}
