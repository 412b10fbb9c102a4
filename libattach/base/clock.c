#include "libattach/base/clock.h"

#include <time.h>

// An answer usually comes sooner than a sleep would end. Spinning for longer would keep the
// answering thread waiting, where it has been woken on our CPU.
#define SPIN_NS (30 * NS_PER_US)
#define LONGEST_PAUSE_NS (5 * NS_PER_MS)

int64_t clock_now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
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
	int64_t now_ns = clock_now_ns(), waited_ns = now_ns - backoff->start_ns;
	if (now_ns >= backoff->deadline_ns)
		return false;
	if (waited_ns > SPIN_NS)
		clock_sleep_ns(LESSER(10 * NS_PER_US + waited_ns / 16, LONGEST_PAUSE_NS));
	return true;
}
