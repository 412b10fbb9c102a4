// Using a known amount of CPU time, however busy the machine is.
#pragma once

#include <time.h>

#define APART __attribute__((noinline))

static inline long cpu_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// A macro, so that the time is that of the function that uses it.
#define BURN(ms)                                                     \
	for (long until = cpu_us() + (ms)*1000L; cpu_us() < until;)  \
		for (volatile int turn = 0; turn < 200000; turn++) { \
		}
