// Perf events on every thread of a process, and on all that those start.
#pragma once

#include "libattach/base/closer.h"
#include "libattach/process/process.h"
#include "libattach/profile/rings.h"

#define TAP_QUICKENING 10

struct tap {
	struct rings rings;
	size_t event_count, thread_count;
	int *events;
	size_t first_event_count; // No thread has more than one of these for a CPU.
	int64_t cpu_time_ns;	  // What those have counted in all, once it has been stopped.
	pid_t *threads;		  // Those that had to be given events of their own.
	bool excludes_kernel;
	int64_t period_ns;
	struct descriptors quick_events;
};

// It must be deinitialised even if this fails.
struct latt_error *tap_init(struct tap *tap, struct latt_process *process, int64_t period_ns);
void tap_deinit(struct tap *tap);

// Gives a thread, and all that it starts from now on, a second event that is TAP_QUICKENING times
// as fast. It does nothing if the usual ones are fast already, or if it cannot.
void tap_quicken(struct tap *tap, const struct latt_process *process, pid_t tid);
bool tap_is_quick(const struct tap *tap);
// Ends all of those.
void tap_slow_down(struct tap *tap);

// Closes the events. What they have sent is still to be had from the rings.
void tap_stop(struct tap *tap);
