// A profile's stacks, ranked by its shown value. docs/profiling.md has the keys.
#pragma once

#include "profile/profile.h"
#include "proto/json.h"

// Adds `stacks` and `stack_count` to a view. 0 lists all. Returns false if out of memory.
bool top_stacks_add(const struct profile *profile, size_t max_stacks, struct json_object *view);
