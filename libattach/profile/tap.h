// Perf events on every thread of a process, and on all that those start. A thread of ours does
// nothing but empty the kernel's rings, so that slow unwinding loses no sample.
#pragma once

#include <linux/perf_event.h>
#include <pthread.h>

#include "arch/engine.h"
#include "libattach/base/closer.h"
#include "libattach/process/process.h"

#define TAP_QUICKENING 10

// The kernel's record, as far as it is of use.
struct tap_record {
	int64_t time_ns;
	uint64_t event; // The id of the one that we opened, of which this may be a descendant.
	size_t cpu;
	struct perf_event_header header;
	char body[];
};

// The body of a PERF_RECORD_SAMPLE.
struct tap_sample {
	uint32_t pid, tid;
	uint64_t time_ns, event, period_ns;
	uint64_t abi; // The rest is there only if this is PERF_SAMPLE_REGS_ABI_64.
	uint64_t registers[ARCH_SAMPLE_REGISTERS];
	uint64_t stack_size;
	char stack[];
};

struct tap {
	size_t cpu_count, ring_size;
	struct tap_ring *rings;
	size_t event_count, thread_count;
	int *events;
	size_t first_event_count; // No thread has more than one of these for a CPU.
	int64_t cpu_time_ns;	  // What those have counted in all, once it has been stopped.
	pid_t *threads;		  // Those that had to be given events of their own.
	bool excludes_kernel;
	int64_t period_ns;
	struct descriptors quick_events;

	pthread_t thread;
	bool has_thread;
	_Atomic bool quitting, is_quick; // The latter while there are quick events.

	pthread_mutex_t lock; // For the rest.
	size_t count, bytes;
	struct tap_record **queue;
	int64_t complete_until_ns;
	int64_t lost; // Records for which a ring or the queue had no room, since the last take.
	int64_t overflowed; // All that the rings have told of.
};

// It must be deinitialised even if this fails.
struct latt_error *tap_init(struct tap *tap, struct latt_process *process, int64_t period_ns);
void tap_deinit(struct tap *tap);

// Gives a thread, and all that it starts from now on, a second event that is TAP_QUICKENING times
// as fast. It does nothing if the usual ones are fast already, or if it cannot.
void tap_quicken(struct tap *tap, const struct latt_process *process, pid_t tid);
// Ends all of those.
void tap_slow_down(struct tap *tap);

// Closes the events. What they have sent is still to be had.
void tap_stop(struct tap *tap);

// The records that have come, in order of time; or NULL. Free each, and the list.
struct tap_record **tap_take(struct tap *tap, size_t *count_ret, int64_t *lost_ret);
