// The system calls of our code inside the target. They bypass libc, so that no wrapper sees them,
// none is a cancellation point and errno stays as it was. Failures return -errno.
//
// Each call made here must be listed in libattach/seccomp/needed_calls.c, for the seccomp check.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "cpu.h"

#define SYS_ARGUMENTS(number, a, b, c, d, e, f, ...) \
	number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define SYS(name, ...) cpu_syscall(SYS_ARGUMENTS(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0))

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

int sys_getpid(void);
int sys_gettid(void);
int64_t sys_now_ns(void);
struct timespec;
typedef int sys_clock_function(int clock, struct timespec *ret);
#ifdef LATT_TOOL_AGENT
extern sys_clock_function *sys_fast_clock; // The vDSO's, which sys_now_ns() uses once it is set.
#endif
void sys_sleep_ns(int64_t duration_ns);

// Returns the mask that it replaced.
uint64_t sys_set_signal_mask(uint64_t mask);

// Returns NULL on failure.
void *sys_map(void *hint, size_t size, int protection, int flags, int fd);

// For words that only this process uses. A negative timeout is none.
void sys_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t timeout_ns);
void sys_futex_wake(_Atomic uint32_t *word, int count);

// A lock with the protocol of glibc's internal ones, so it serves for theirs and for ours.
void sys_lock(_Atomic uint32_t *lock);
bool sys_try_lock(_Atomic uint32_t *lock);
void sys_unlock(_Atomic uint32_t *lock);
// Has its holder wake a waiter as it lets go. Returns false if nobody holds it.
bool sys_mark_contended(_Atomic uint32_t *lock);
// Sleeps in line with its other waiters, and takes nothing. Since the wake-up may have been the
// only one for all of them, the caller must go on until sys_mark_contended() succeeds.
void sys_await_unlock(_Atomic uint32_t *lock, int64_t timeout_ns);
