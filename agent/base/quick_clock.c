#include "agent/base/quick_clock.h"

#define MAX_READING_TICKS 512 // A slower reading was interrupted.
#define MAX_BASELINE_TICKS (1ULL << 32)
#define TOLERANCE 512 // Two rates in a row must agree to one part in this.

int64_t quick_clock_read_truly(struct quick_clock *clock)
{
	uint64_t before = cpu_ticks();
	int64_t now_ns = sys_now_ns();
	uint64_t took = cpu_ticks() - before, ticks = before + took / 2;
	uint64_t baseline = ticks - clock->ticks;
	if (took > MAX_READING_TICKS || baseline < QUICK_CLOCK_WINDOW)
		return now_ns;
	uint64_t rate = baseline < MAX_BASELINE_TICKS
				? ((uint64_t)(now_ns - clock->ns) << QUICK_CLOCK_SHIFT) / baseline
				: 0;
	uint64_t change = rate > clock->rate ? rate - clock->rate : clock->rate - rate;
	clock->window = rate && change <= rate / TOLERANCE ? QUICK_CLOCK_WINDOW : 0;
	clock->rate = rate;
	clock->ticks = ticks;
	clock->ns = now_ns;
	return now_ns;
}
