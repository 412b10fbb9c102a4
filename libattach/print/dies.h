// Searching a library's DWARF. Damage is noted as a gap, and the rest is still searched.
#pragma once

#include <dwarf.h>

#include "libattach/print/printing.h"

// A DIE, and those that it lies in. The outermost is its unit.
struct die_path {
	Dwarf_Die die;
	const struct die_path *parent;
};

enum die_reach {
	DIES_OUTSIDE_FUNCTIONS,
	DIES_ALL,
};

// Returns true to end the search.
typedef bool die_visitor(void *context, struct module *module, const struct die_path *path);

// Returns whether the visitor ended it.
bool dies_search(struct printing *printing, struct module *module, enum die_reach reach,
		 die_visitor *visit, void *context);

// Whether that is its name, with the namespaces, classes and functions around it.
bool die_has_name(const struct die_path *path, const char *name);
// Its name with those. NULL if it has none.
const char *die_full_name(struct printing *printing, Dwarf_Die *die);
const char *die_unit_name(const struct die_path *path);

// Whether the variable has a fixed place: an address in the file, or an offset in a TLS block.
bool die_location(Dwarf_Die *die, uint64_t *ret, bool *is_tls_ret);

// These two also look in the declaration that the DIE completes.
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *ret);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret);

#define FOR_EACH_CHILD(child, die)                                                        \
	for (Dwarf_Die child, *child##_on = dwarf_child(die, &(child)) ? NULL : &(child); \
	     child##_on; child##_on = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

void dies_note_damage(struct printing *printing, struct module *module);
