// Merging the loader's lists into the registry, by identity. The first merge is the snapshot and
// later ones yield the live events, so nothing can fall between the two or be in both.
#pragma once

#include "libattach/core/link_map.h"
#include "libattach/core/registry.h"

struct merge_source {
	const struct reader *reader;
	const struct glibc_layout *layout;
	const char *exe;
};

// The link map must not change meanwhile. Deaths are reported only after a whole walk.
enum walk_result merge_libraries(struct registry *registry, const struct merge_source *source,
				 int64_t time_ns);

// The library that holds `address`, or NULL.
const struct object *merge_library_at(const struct registry *registry, uint64_t address);
