#include "libattach/print/dies.h"

#include <string.h>

#define MAX_NESTING 64
#define DIES_BETWEEN_CLOCKS 4096

struct search {
	struct printing *printing;
	struct module *module;
	enum die_reach reach;
	die_visitor *visit;
	void *context;
	size_t visited;
	bool late;
};

void dies_note_damage(struct printing *printing, struct module *module)
{
	printing_note_gap(printing, "types", "%s: %s", library_short_name(module->library),
			  module->fault ? module->fault : SYMBOL_FILE_DAMAGED);
}

static bool is_named_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

static bool is_entered(int tag, enum die_reach reach)
{
	if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
		return reach == DIES_ALL;
	return is_named_scope(tag) || tag == DW_TAG_enumeration_type;
}

static bool search_children(struct search *search, struct die_path *parent, int nesting)
{
	struct die_path path = { .parent = parent };
	int status = dwarf_child(&parent->die, &path.die);
	for (; !status; status = dwarf_siblingof(&path.die, &path.die)) {
		if (++search->visited % DIES_BETWEEN_CLOCKS == 0)
			search->late = printing_is_late(search->printing);
		if (search->late)
			return false;
		if (search->visit(search->context, search->module, &path))
			return true;
		if (nesting < MAX_NESTING && is_entered(dwarf_tag(&path.die), search->reach) &&
		    search_children(search, &path, nesting + 1))
			return true;
	}
	if (status < 0)
		dies_note_damage(search->printing, search->module);
	return false;
}

static bool search_units(struct search *search, Dwarf *dwarf)
{
	struct die_path path = { 0 };
	Dwarf_CU *unit = NULL;
	uint8_t type;
	int status = 0;
	while (dwarf && !search->late &&
	       !(status = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &path.die, NULL))) {
		if (type == DW_UT_skeleton)
			printing_note_gap(search->printing, "types",
					  "%s: its DWARF is in .dwo files, which are not read",
					  library_short_name(search->module->library));
		else if (!path.die.addr)
			dies_note_damage(search->printing, search->module);
		else if (search_children(search, &path, 0))
			return true;
	}
	if (status < 0)
		dies_note_damage(search->printing, search->module);
	return false;
}

bool dies_search(struct printing *printing, struct module *module, enum die_reach reach,
		 die_visitor *visit, void *context)
{
	if (!module || printing_is_late(printing))
		return false;
	Dwarf *dwarf = module_dwarf(module);
	if (module->fault)
		dies_note_damage(printing, module);
	struct search search = { printing, module, reach, visit, context };
	return dwarf && (search_units(&search, dwarf) ||
			 search_units(&search, module->with_dwarf->partner_dwarf));
}

static const char *name_of(const struct die_path *path)
{
	Dwarf_Die die = path->die;
	return dwarf_diename(&die);
}

// An enumeration's constants can be named with it or without it.
static bool ends_with_path(const struct die_path *path, const char *name, size_t length)
{
	const char *own = name_of(path);
	size_t own_length = own ? strlen(own) : 0;
	if (!own || own_length > length || memcmp(name + length - own_length, own, own_length) != 0)
		return false;
	length -= own_length;
	if (length && (length < 3 || memcmp(name + length - 2, "::", 2) != 0))
		return false;
	for (path = path->parent; path && path->parent; path = path->parent) {
		Dwarf_Die die = path->die;
		if (!name_of(path))
			continue;
		if (length && ends_with_path(path, name, length - 2))
			return true;
		if (dwarf_tag(&die) != DW_TAG_enumeration_type)
			return false;
	}
	return !length;
}

bool die_has_name(const struct die_path *path, const char *name)
{
	return ends_with_path(path, name, strlen(name));
}

// DIEs lie in the order of a walk, so the last child that does not come after one holds it.
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *goal)
{
	Dwarf_Die last = { 0 };
	FOR_EACH_CHILD(child, scope)
	{
		if (child.addr > goal->addr)
			break;
		last = child;
	}
	*scope = last;
	return last.addr && last.addr != goal->addr;
}

const char *die_full_name(struct printing *printing, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die), *prefix = "";
	Dwarf_Die scope;
	if (!name || !dwarf_diecu(die, &scope, NULL, NULL))
		return name;
	for (int nesting = 0; nesting < MAX_NESTING && step_towards(&scope, die); nesting++)
		if (dwarf_diename(&scope) && dwarf_tag(&scope) != DW_TAG_subprogram)
			prefix = printing_format(printing, "%s%s::", prefix, dwarf_diename(&scope));
	return printing_format(printing, "%s%s", prefix, name);
}

const char *die_unit_name(const struct die_path *path)
{
	while (path->parent)
		path = path->parent;
	return name_of(path);
}

static bool read_operand(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *ret)
{
	Dwarf_Attribute indexed;
	switch (operation->atom) {
	case DW_OP_addr:
	case DW_OP_const4u:
	case DW_OP_const8u:
		*ret = operation->number;
		return true;
	case DW_OP_addrx:
	case DW_OP_constx:
		return dwarf_getlocation_attr(location, operation, &indexed) == 0 &&
		       (dwarf_formaddr(&indexed, ret) == 0 || dwarf_formudata(&indexed, ret) == 0);
	default:
		return false;
	}
}

bool die_location(Dwarf_Die *die, uint64_t *ret, bool *is_tls_ret)
{
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	size_t count;
	if (!dwarf_attr(die, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &operations, &count) != 0 || !count || count > 2)
		return false;
	*is_tls_ret = count == 2;
	if (count == 2 && operations[1].atom != DW_OP_form_tls_address &&
	    operations[1].atom != DW_OP_GNU_push_tls_address)
		return false;
	return read_operand(&location, operations, ret);
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *ret)
{
	Dwarf_Attribute found;
	return dwarf_attr_integrate(die, attribute, &found) && dwarf_formudata(&found, ret) == 0;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret)
{
	Dwarf_Attribute found;
	return dwarf_attr_integrate(die, attribute, &found) && dwarf_formref_die(&found, ret);
}
