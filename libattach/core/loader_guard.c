#include "libattach/core/loader_guard.h"

#include <limits.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

#define GATE_CLOSED 1U
#define GATE_ONE_FORK 2U

// A constructor that we run may need something that the forking thread holds. Past this the fork
// goes ahead: the loader's own lists are whole again by the time that constructors run.
#define FORK_PATIENCE_NS (2 * NS_PER_S)
// The forking thread may need the loader's lock, so we let go of it now and then.
#define DRAIN_PATIENCE_NS (50 * NS_PER_MS)
#define LOCK_SPINS 20000
#define LOCK_PAUSE_NS (100 * NS_PER_US)

void fork_gate_before_fork(struct fork_gate *gate)
{
	int64_t deadline_ns = 0;
	uint32_t state = gate->state;
	for (;;) {
		bool wait = state & GATE_CLOSED && gate->closed_by != cpu_pthread_self();
		if (wait && !deadline_ns)
			deadline_ns = sys_now_ns() + FORK_PATIENCE_NS;
		if (wait && sys_now_ns() < deadline_ns) {
			sys_futex_wait(&gate->state, state, DRAIN_PATIENCE_NS);
			state = gate->state;
		} else if (atomic_compare_exchange_weak(&gate->state, &state,
							state + GATE_ONE_FORK)) {
			return;
		}
	}
}

void fork_gate_after_fork_in_parent(struct fork_gate *gate)
{
	if (atomic_fetch_sub(&gate->state, GATE_ONE_FORK) & GATE_CLOSED)
		sys_futex_wake(&gate->state, INT_MAX);
}

static bool close_gate(struct fork_gate *gate)
{
	gate->closed_by = cpu_pthread_self();
	uint32_t state = atomic_fetch_or(&gate->state, GATE_CLOSED) | GATE_CLOSED;
	int64_t deadline_ns = sys_now_ns() + DRAIN_PATIENCE_NS;
	for (; state != GATE_CLOSED && sys_now_ns() < deadline_ns; state = gate->state)
		sys_futex_wait(&gate->state, state, DRAIN_PATIENCE_NS);
	return state == GATE_CLOSED;
}

static _Atomic uint32_t *lock_word(const struct libc_calls *libc)
{
	return (_Atomic uint32_t *)&libc->load_lock->__data.__lock;
}

// The lock is not fair. A thread that loads in a loop takes it back before a waiter on another CPU
// can wake, so we watch for the gap. The first try is for a thread that has the lock already.
static bool take_in_a_gap(const struct libc_calls *libc)
{
	for (int spins = 0; spins < LOCK_SPINS; spins++) {
		if ((!spins || !*lock_word(libc)) &&
		    libc->pthread_mutex_trylock(libc->load_lock) == 0)
			return true;
		cpu_relax();
	}
	return false;
}

// A holder on our own CPU makes no gap while we watch. There its wake-up lets us run in one.
static bool take_when_woken(const struct libc_calls *libc, int64_t timeout_ns)
{
	bool taken;
	sys_await_unlock(lock_word(libc), timeout_ns);
	do
		taken = libc->pthread_mutex_trylock(libc->load_lock) == 0;
	while (!sys_mark_contended(lock_word(libc)));
	return taken;
}

// Returns false if the time is up.
static bool pause_before_retry(int64_t start_ns, int64_t timeout_ms)
{
	int64_t waited_ns = sys_now_ns() - start_ns;
	if (waited_ns >= timeout_ms * NS_PER_MS)
		return false;
	sys_sleep_ns(LOCK_PAUSE_NS + waited_ns / 256);
	return true;
}

bool loader_guard_poll_lock(const struct libc_calls *libc, int64_t timeout_ms)
{
	int64_t start_ns = sys_now_ns();
	while (!take_in_a_gap(libc))
		if (!pause_before_retry(start_ns, timeout_ms))
			return false;
	return true;
}

// A wait lasts until it is our turn, since each new one begins at the end of the line.
static bool take_before(const struct libc_calls *libc, int64_t deadline_ns)
{
	while (!take_in_a_gap(libc)) {
		int64_t left_ns = deadline_ns - sys_now_ns();
		if (left_ns <= 0)
			return false;
		if (take_when_woken(libc, left_ns))
			break;
	}
	return true;
}

bool loader_guard_take_lock(const struct libc_calls *libc, int64_t timeout_ms)
{
	return take_before(libc, sys_now_ns() + timeout_ms * NS_PER_MS);
}

bool loader_guard_enter(const struct loader_guard *guard, int64_t timeout_ms)
{
	int64_t start_ns = sys_now_ns();
	do {
		// The loader's lock comes first, or a thread that forks while holding it would wait
		// at the gate for us as we wait for it.
		if (!take_before(guard->libc, start_ns + timeout_ms * NS_PER_MS))
			return false;
		if (close_gate(guard->gate))
			return true;
		loader_guard_leave(guard);
	} while (pause_before_retry(start_ns, timeout_ms));
	return false;
}

void loader_guard_leave(const struct loader_guard *guard)
{
	atomic_fetch_and(&guard->gate->state, ~GATE_CLOSED);
	sys_futex_wake(&guard->gate->state, INT_MAX);
	guard->libc->pthread_mutex_unlock(guard->libc->load_lock);
}
