// Calls of a GPU runtime's API, and the correlation ids that tie them to the work which they cause.
// Nothing here takes the agent's lock, unless a tool is still in its replay.
#pragma once

#include <lateattach/event.h>

#include "agent/base/quick_clock.h"

#define GPU_MAX_CALL_DEPTH 8
#define GPU_MAX_RANGE_DEPTH 64

struct gpu_call {
	const char *runtime, *function;
	const void *stack; // Tells a call that an exception or a longjmp has left.
	int64_t correlation;
	int64_t start_ns;
	struct gpu_hold *hold;
	struct gpu_thread *thread;
};

// Part of each thread's state.
struct gpu_thread {
	unsigned quiet;
	unsigned depth, range_depth;
	int32_t tid;
	uint64_t pthread;
	uint64_t epoch; // In which `ranges` were pushed.
	struct quick_clock clock;
	struct gpu_call calls[GPU_MAX_CALL_DEPTH];
	struct gpu_range {
		uint64_t id;
		int64_t start_ns;
	} ranges[GPU_MAX_RANGE_DEPTH];
};

// The calling thread's, unless its calls are not the program's: it is the control thread, is in a
// tool's callback or between the next two, or is in a child.
struct gpu_thread *gpu_thread(void);
struct gpu_thread *gpu_quiet_begin(void);
void gpu_quiet_end(struct gpu_thread *thread);

// The names must be valid for good. `stack` is an address in the caller's frame. Returns NULL if
// the call is not traced.
struct gpu_call *gpu_call_begin(const char *runtime, const char *function, const void *stack);
// Accepts NULL.
void gpu_call_end(struct gpu_call *call, uint64_t result);

// That of the thread's outermost call, or LATT_UNKNOWN.
int64_t gpu_correlation(void);

// What work is owed to: the thread's outermost call, and its innermost range.
struct gpu_cause {
	int64_t correlation, tid, range; // Each may be LATT_UNKNOWN.
	struct gpu_hold *hold;
};

// The id does not retire until the cause is released, which any thread may do.
struct gpu_cause gpu_cause_take(void);
struct gpu_cause gpu_cause_share(const struct gpu_cause *cause);
// It leaves the cause with nothing to release, as one that is all zeros has.
void gpu_cause_release(struct gpu_cause *cause);

// Whether any tool gets events of that kind.
bool gpu_wants(enum latt_event_kind kind);
// Runs the callbacks for an event that is not about an object. It needs its id.
void gpu_publish(const struct latt_event *event);
