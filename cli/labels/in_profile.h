// Labels in a profile. Each sample has its process's. One more sample for each process, with no
// stack and no value, adds when it was recorded: so that survives any merging.
#pragma once

#include "cli/labels/timeline.h"
#include "profile/profile.h"

// `book` is an object, at first empty, that holds what a stream has told so far.
// Returns whether the event was a record of labels.
bool profile_labels_take(struct json_object *book, struct json_object *event);
// Returns the event's piece with its labels, to be destroyed.
struct profile *profile_labels_put(struct json_object *book, struct json_object *event,
				   const struct profile *piece);
void profile_labels_finish(struct json_object *book, struct profile *profile);

void profile_labels_read(const struct profile *profile, struct timeline *timeline);
