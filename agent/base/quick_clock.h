// CLOCK_MONOTONIC for one thread, at a third of the cost when it is read often. For some tens of
// microseconds after a true reading, it goes by the CPU's counter at the rate that it has just
// seen.
#pragma once

#include <stdint.h>

#include "libattach/core/sys.h"

#define QUICK_CLOCK_WINDOW (1U << 17) // In ticks.
#define QUICK_CLOCK_SHIFT 24

// All zeros at first.
struct quick_clock {
	uint64_t ticks, window; // The window is 0 while the rate is not to be trusted.
	int64_t ns, last_ns;
	uint64_t rate;
};

int64_t quick_clock_read_truly(struct quick_clock *clock);

// It never goes back.
static inline int64_t quick_clock_read(struct quick_clock *clock)
{
	uint64_t passed = cpu_ticks() - clock->ticks;
	int64_t now_ns = passed < clock->window
				 ? clock->ns + (int64_t)(passed * clock->rate >> QUICK_CLOCK_SHIFT)
				 : quick_clock_read_truly(clock);
	return clock->last_ns = now_ns > clock->last_ns ? now_ns : clock->last_ns;
}
