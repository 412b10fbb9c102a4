// Adding one profile to another, or taking it away.
#pragma once

#include "profile/profile.h"

// Only the types that both have are kept; a new profile takes all. Returns false, having changed
// nothing, if they have none in common. The time is from the first's start to the last's end.
bool profile_merge(struct profile *into, const struct profile *from);

// Likewise, and gives each new sample these labels too, which are `into`'s.
bool profile_merge_with_labels(struct profile *into, const struct profile *from,
			       const struct profile_label *labels, size_t count);

// As the first, and makes `into` a difference.
bool profile_merge_base(struct profile *into, const struct profile *base);

// The frame's number in another profile.
uint32_t profile_copy_frame(struct profile *into, const struct profile *from, uint32_t frame);
// Fills `ret`, which has room for PROFILE_MAX_LABELS.
void profile_copy_labels(struct profile *into, const struct profile *from,
			 const struct profile_sample *sample, struct profile_label *ret);
