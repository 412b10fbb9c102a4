// The two sources of a profile's samples, and what they share.
#pragma once

#include "libattach/profile/space.h"
#include "libattach/unwind/unwind.h"

struct recording {
	struct latt_process *process; // Its own, since it works on a thread of its own.
	bool wall;
	int64_t period_ns;
	struct profile *profile; // Samples and time, since the last piece was handed over.
	struct images images;
	uint32_t frames[PROFILE_MAX_DEPTH];
};

// Names a stack into `frames`, and returns its depth. That leaves room for one more.
size_t recording_name_stack(struct recording *recording, struct space *space,
			    const struct frame *frames, size_t count, enum unwind_end end);
// Adds one sample that stands for that much time.
void recording_add(struct recording *recording, const uint32_t *frames, size_t depth,
		   const char *process_name, const char *thread_name, int64_t time_ns);

// The first member of each kind's own structure.
struct source {
	// Adds what there is to add. Returns how long to wait before the next call.
	int64_t (*collect)(struct source *source);
	// Adds the last samples, and frees it.
	void (*finish)(struct source *source);
};

// From perf events, which the kernel takes from running threads and hands on to new ones.
struct latt_error *perf_source_create(struct recording *recording, struct source **ret);
// From looking at each thread in each period, as `stacks` does. With `by_ptrace` it stops one that
// is running, and does not ask for a perf sample.
struct latt_error *polling_source_create(struct recording *recording, bool by_ptrace,
					 struct source **ret);
