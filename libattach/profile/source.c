#include "libattach/profile/source.h"

#include "proto/macros.h"

size_t recording_name_stack(struct recording *recording, struct space *space,
			    const struct frame *frames, size_t count, enum unwind_end end)
{
	uint64_t addresses[UNWIND_MAX_FRAMES];
	// A handler returns to the very start of the kernel's frame's code, which no call precedes.
	for (size_t i = 0; i < count; i++)
		addresses[i] = frames[i].signal ? frames[i].pc : frames[i].inside;
	// The loader's entry code has no rules to say that nothing has called it.
	for (size_t i = 0; i < count && end != UNWIND_WHOLE; i++) {
		if (space_is_entry_code(space, addresses[i])) {
			count = i + 1;
			end = UNWIND_WHOLE;
		}
	}
	return space_name_stack(space, addresses, count, end != UNWIND_WHOLE, recording->frames);
}

// Ids would make a profile grow with each thread that comes and goes. Names do not.
void recording_add(struct recording *recording, const uint32_t *frames, size_t depth,
		   const char *process_name, const char *thread_name, int64_t time_ns)
{
	struct profile *profile = recording->profile;
	const struct profile_label labels[] = {
		profile_make_label(profile, "process", process_name),
		profile_make_label(profile, "thread", thread_name)
	};
	profile_add(profile, &(struct profile_sample){ depth, frames, ARRAY_SIZE(labels), labels,
						       (const int64_t[]){ 1, time_ns } });
}
