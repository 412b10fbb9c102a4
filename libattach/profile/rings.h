// A ring for each CPU, into which perf events write. A thread of ours does nothing but empty them,
// so that slow unwinding loses no sample.
#pragma once

#include <pthread.h>

#include "arch/engine.h"
#include "libattach/base/error.h"
#include "libattach/base/perf.h"

// The kernel's record, as far as it is of use.
struct ring_record {
	int64_t time_ns;
	uint64_t event; // The id of the one that we opened, of which this may be a descendant.
	size_t cpu;
	struct perf_event_header header;
	char body[];
};

// The body of a PERF_RECORD_SAMPLE.
struct ring_sample {
	uint32_t pid, tid;
	uint64_t time_ns, event, period_ns;
	uint64_t abi; // The rest is there only if this is PERF_SAMPLE_REGS_ABI_64.
	uint64_t registers[ARCH_SAMPLE_REGISTERS];
	uint64_t stack_size;
	char stack[];
};

struct rings {
	size_t cpu_count, size;
	struct ring {
		int fd; // -1 for a CPU that is offline.
		struct perf_event_mmap_page *page;
	} * each;

	pthread_t thread;
	bool has_thread;
	_Atomic bool quitting;
	_Atomic int64_t period_ns; // That of the fastest event.

	pthread_mutex_t lock; // For the rest.
	size_t count, bytes;
	struct ring_record **queue;
	int64_t complete_until_ns;
	int64_t lost; // Records for which a ring or the queue had no room, since the last take.
	int64_t overflowed; // All that the rings have told of.
};

// For the threads of `pid`. It must be deinitialised even if this fails.
struct latt_error *rings_init(struct rings *rings, pid_t pid, int64_t period_ns);
void rings_deinit(struct rings *rings);

// Those of a disabled event on a thread's CPU time, whose records these rings can take.
struct perf_event_attr rings_attributes(const struct rings *rings);
// Sends the records of such an event, which is for that CPU, here. Returns false with errno set.
bool rings_connect(const struct rings *rings, int event, size_t cpu);

// Takes in the last records. `overflowed` is how many have found a ring full, by the events' own
// count: a ring tells of those only with its next record, which may never come.
void rings_stop(struct rings *rings, int64_t overflowed);

// The records that have come, in order of time; or NULL. Free each, and the list.
struct ring_record **rings_take(struct rings *rings, size_t *count_ret, int64_t *lost_ret);
