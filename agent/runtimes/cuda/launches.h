// Calls that may have launched work, by CUPTI's correlation id, until the records of that work
// come.
#pragma once

#include "agent/gpu/calls.h"

struct cuda_launch {
	struct gpu_cause cause;
	int64_t time_ns;
};

// In the call. A graph or a batch has `several` records, and nothing tells which is the last.
void cuda_launch_note(uint32_t correlation, bool several);
// For a record. The caller releases the cause, which is unknown if the call was not seen.
struct cuda_launch cuda_launch_take(uint32_t correlation);
// For a call that has failed.
void cuda_launch_cancel(uint32_t correlation);
// If `inherited`, they are a parent process's.
void cuda_launches_forget(bool inherited);
