#include "libattach/base/clock.h"

#include <sched.h>
#include <time.h>

// An answer usually comes sooner than a sleep would end, so first we spin. The answering thread may
// have been woken on our CPU, so soon we yield between looks.
#define SPIN_NS (5 * NS_PER_US)
#define YIELD_NS NS_PER_MS
// On a crowded CPU each yield gives a whole time slice to a stranger. After one that took this
// long, we sleep instead for a while, and spin for longer before that.
#define SLOW_YIELD_NS NS_PER_MS
#define CROWDED_NS (200 * NS_PER_MS)
#define CROWDED_SPIN_NS (30 * NS_PER_US)
#define SHORTEST_PAUSE_NS (10 * NS_PER_US)
#define LONGEST_PAUSE_NS (5 * NS_PER_MS)

int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_calendar_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME);
}

int64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

void clock_sleep_ns(int64_t duration_ns)
{
	nanosleep(&(struct timespec){ duration_ns / NS_PER_S, duration_ns % NS_PER_S }, NULL);
}

struct backoff backoff_start(int64_t timeout_ns)
{
	int64_t now_ns = clock_now_ns();
	return (struct backoff){ now_ns, now_ns + timeout_ns };
}

bool backoff_pause(const struct backoff *backoff)
{
	static _Atomic int64_t crowded_until_ns;
	int64_t now_ns = clock_now_ns(), waited_ns = now_ns - backoff->start_ns;
	if (now_ns >= backoff->deadline_ns)
		return false;
	bool crowded = now_ns < crowded_until_ns;
	if (waited_ns <= (crowded ? CROWDED_SPIN_NS : SPIN_NS))
		return true;
	if (crowded || waited_ns > YIELD_NS) {
		clock_sleep_ns(LESSER(SHORTEST_PAUSE_NS + waited_ns / 16, LONGEST_PAUSE_NS));
		return true;
	}
	sched_yield();
	if (clock_now_ns() - now_ns > SLOW_YIELD_NS)
		crowded_until_ns = now_ns + CROWDED_NS;
	return true;
}
