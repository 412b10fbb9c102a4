// This process's mappings, from /proc/self/maps.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct own_mapping {
	uint64_t start, end;
	bool writable;
	const char *name; // "" if it has none. A long one is cut.
};

// Returns false to stop.
typedef bool own_mapping_visitor(void *context, const struct own_mapping *mapping);

// Returns false if they cannot be read.
bool own_maps_walk(own_mapping_visitor *visit, void *context);
