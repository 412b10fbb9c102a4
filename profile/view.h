// A profile's top entries, as JSON. docs/profiling.md has the keys.
#pragma once

#include <regex.h>

#include "profile/profile.h"
#include "proto/json.h"

enum profile_view_kind {
	PROFILE_FLAT,	 // Each function.
	PROFILE_CALLERS, // Those that call the chosen ones.
	PROFILE_CALLEES, // Those that the chosen ones call.
};

struct profile_view {
	enum profile_view_kind kind;
	const regex_t *chosen; // For callers and callees.
	size_t max_entries;    // 0 for all.
};

// To be released; NULL if out of memory.
struct json_object *profile_view(const struct profile *profile, const struct profile_view *view);
