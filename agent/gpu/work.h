// What a GPU does for the program, and the ranges with which the program names it.
#pragma once

#include <lateattach/tool.h>

#include "agent/gpu/calls.h"

// A kernel, from its dispatch to its end. Ids of what is unknown are LATT_UNKNOWN.
struct gpu_kernel {
	const char *runtime, *name;
	int64_t queue, agent; // Their ids.
	int64_t packet;
	struct gpu_cause cause;
	int64_t launched_ns; // 0 for the time of gpu_kernel_dispatched().
	uint64_t id;	     // Set by gpu_kernel_dispatched().
};

// Before the GPU can start it, where the runtime allows. The sizes count work-items.
void gpu_kernel_dispatched(struct gpu_kernel *kernel, const int64_t grid[3],
			   const int64_t group[3]);
// The times are on CLOCK_MONOTONIC, or LATT_UNKNOWN. It releases the cause. For a kernel whose end
// will not be seen, just release that.
void gpu_kernel_ended(struct gpu_kernel *kernel, int64_t start_ns, int64_t end_ns);

struct gpu_copy {
	const char *runtime;
	int64_t bytes;
	int64_t from, to; // The ids of agents.
	struct gpu_cause cause;
};

// As gpu_kernel_ended().
void gpu_copy_ended(struct gpu_copy *copy, int64_t start_ns, int64_t end_ns);

// The thread's stack of ranges. Popping one that was pushed before we came does nothing.
void gpu_range_push(const char *name);
void gpu_range_pop(void);
// One that any thread may end. It is all zeros if it was not reported.
struct gpu_range gpu_range_begin(const char *name);
void gpu_range_end(struct gpu_range range);
void gpu_mark(const char *name);

int gpu_counter(struct latt_tool *handle, int64_t correlation, const char *name, int64_t value);
