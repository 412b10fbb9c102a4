// From an address to its file and line, through the functions that are inlined there.
#pragma once

#include "libattach/symbols/modules.h"

#define SOURCE_MAX_PLACES 128

// What is unknown is NULL or 0. The strings are valid as long as the module.
struct source_place {
	const char *function; // Mangled, if the DWARF has that.
	const char *file;
	int line;
};

struct die_ranges {
	size_t count;
	struct die_range *ranges; // By address.
};

// It keeps an index of the last unit that it has used, so ask in order of address. Zeros will do.
struct source_finder {
	struct module *module;
	bool has_units;
	struct die_ranges units, functions;
	const void *unit;
};

void source_finder_deinit(struct source_finder *finder);

// Innermost first, so all but the last are inlined. Returns how many; 0 if the module's DWARF says
// nothing of the address. Damage becomes the module's `fault`.
size_t source_find(struct source_finder *finder, struct module *module, uint64_t address,
		   struct source_place ret[SOURCE_MAX_PLACES]);
