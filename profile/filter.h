// Making a simpler profile from another. Each call returns a new one, which has only the frames
// that it needs; or NULL if out of memory.
#pragma once

#include <regex.h>

#include "profile/profile.h"

// Each is NULL, or is sought in the names of functions. They act in this order.
struct profile_filter {
	const regex_t *focus;	 // Only stacks that have such a frame are kept.
	const regex_t *collapse; // What such a frame calls counts as its own.
	const regex_t *drop;	 // Such a frame is left out, so its own cost is its caller's.
};

struct profile *profile_filter(const struct profile *profile, const struct profile_filter *filter);

// Without labels, but for a difference's.
struct profile *profile_by_line(const struct profile *profile);
// Without files and lines as well; and unless `libraries`, without those.
struct profile *profile_by_function(const struct profile *profile, bool libraries);
