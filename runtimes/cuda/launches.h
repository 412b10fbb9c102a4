// Calls that may have launched work, by CUPTI's correlation id, until the records of that work
// come.
#pragma once

#include "agent/gpu/calls.h"

struct cuda_launch {
	struct gpu_cause cause;
	int64_t time_ns;
	uint64_t id;   // Of its dispatch, if that has been reported; else 0.
	int64_t queue; // As that had it.
};

// In the call. A graph or a batch has `several` records, and nothing tells which is the last.
void cuda_launch_note(uint32_t correlation, bool several);
// Whether it is noted, for one record, and has no dispatch yet.
bool cuda_launch_is_plain(uint32_t correlation);
// Its dispatch has been reported.
void cuda_launch_mark(uint32_t correlation, uint64_t id, int64_t queue);
// How many of those await their records.
size_t cuda_launches_awaited(void);
// For a record. The caller releases the cause, which is unknown if the call was not seen.
struct cuda_launch cuda_launch_take(uint32_t correlation);
// For a call that has failed.
void cuda_launch_cancel(uint32_t correlation);
// If `inherited`, they are a parent process's.
void cuda_launches_forget(bool inherited);
