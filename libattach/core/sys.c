#include "libattach/core/sys.h"

#include <linux/futex.h>
#include <signal.h>
#include <time.h>

#include "proto/macros.h"

int sys_getpid(void)
{
	return (int)SYS(getpid, 0);
}

int sys_gettid(void)
{
	return (int)SYS(gettid, 0);
}

// The helper can have no data.
#ifdef LATT_TOOL_AGENT
sys_clock_function *sys_fast_clock;
#else
static sys_clock_function *const sys_fast_clock;
#endif

int64_t sys_now_ns(void)
{
	struct timespec now = { 0 };
	if (sys_fast_clock)
		sys_fast_clock(CLOCK_MONOTONIC, &now);
	else
		SYS(clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void sys_sleep_ns(int64_t duration_ns)
{
	_Atomic uint32_t never_woken = 0;
	sys_futex_wait(&never_woken, 0, duration_ns);
}

uint64_t sys_set_signal_mask(uint64_t mask)
{
	uint64_t old = 0;
	SYS(rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof(mask));
	return old;
}

void *sys_map(void *hint, size_t size, int protection, int flags, int fd)
{
	long address = SYS(mmap, hint, size, protection, flags, fd, 0);
	return address < 0 ? NULL : (void *)address;
}

void sys_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t timeout_ns)
{
	struct timespec timeout = { timeout_ns / NS_PER_S, timeout_ns % NS_PER_S };
	SYS(futex, word, FUTEX_WAIT_PRIVATE, expected, timeout_ns < 0 ? NULL : &timeout);
}

void sys_futex_wake(_Atomic uint32_t *word, int count)
{
	SYS(futex, word, FUTEX_WAKE_PRIVATE, count);
}

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

bool sys_try_lock(_Atomic uint32_t *lock)
{
	return atomic_compare_exchange_strong(lock, &(uint32_t){ UNLOCKED }, LOCKED);
}

void sys_lock(_Atomic uint32_t *lock)
{
	if (sys_try_lock(lock))
		return;
	while (atomic_exchange(lock, CONTENDED) != UNLOCKED)
		sys_futex_wait(lock, CONTENDED, -1);
}

void sys_unlock(_Atomic uint32_t *lock)
{
	if (atomic_exchange(lock, UNLOCKED) == CONTENDED)
		sys_futex_wake(lock, 1);
}

bool sys_mark_contended(_Atomic uint32_t *lock)
{
	uint32_t found = LOCKED;
	return atomic_compare_exchange_strong(lock, &found, CONTENDED) || found != UNLOCKED;
}

void sys_await_unlock(_Atomic uint32_t *lock, int64_t timeout_ns)
{
	if (sys_mark_contended(lock))
		sys_futex_wait(lock, CONTENDED, timeout_ns);
}
