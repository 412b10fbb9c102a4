// From an address to its file and line, through the functions that are inlined there.
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "libattach/base/pool.h"

#define SOURCE_MAX_PLACES 128

// What is unknown is NULL or 0. The strings are valid as long as the DWARF.
struct source_place {
	const char *function; // Mangled, if the DWARF has that.
	const char *file;
	int line;
};

struct die_ranges {
	size_t count;
	struct die_range *ranges; // By address.
};

// For one file's DWARF. It has the functions of the last unit that was used, so ask in order of
// address. Zeros will do.
struct source_index {
	bool has_units, met_damage;
	struct die_ranges units, functions;
	const void *unit;
	void *answers; // A tree of tsearch().
	struct pool pool;
};

void source_index_deinit(struct source_index *index);

// Innermost first, so all but the last are inlined. Returns how many; 0 if the DWARF says nothing
// of the address.
size_t source_find(struct source_index *index, Dwarf *dwarf, uint64_t address,
		   struct source_place ret[SOURCE_MAX_PLACES]);
// Likewise, where the same addresses will be asked for again.
size_t source_recall(struct source_index *index, Dwarf *dwarf, uint64_t address,
		     struct source_place ret[SOURCE_MAX_PLACES]);
