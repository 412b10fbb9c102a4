// What only DWARF knows of names: types, enumerators, and what belongs to a symbol.
#include <string.h>

#include "libattach/print/names.h"
#include "libattach/print/near.h"
#include "libattach/print/symbol_names.h"
#include "proto/macros.h"

struct symbol_search {
	struct printing *printing;
	const struct symbol *symbol;
	const char *spelling;
	struct description best;
};

static const char *function_around(const struct die_path *path)
{
	for (path = path->parent; path; path = path->parent) {
		Dwarf_Die die = path->die;
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			return dwarf_diename(&die);
	}
	return NULL;
}

// For a DIE with no location: a declaration, or a constant that was also given a symbol.
static bool declares(const struct symbol_search *search, const struct die_path *path)
{
	const struct symbol *symbol = search->symbol;
	Dwarf_Die die = path->die;
	if (!die_has_name(path, search->spelling))
		return false;
	if (symbol->binding != STB_LOCAL)
		return dwarf_hasattr(&die, DW_AT_external);
	return symbol->file && path_ends_with(die_unit_name(path), symbol->file);
}

// By address, which also serves an alias.
static bool take_symbol(void *context, struct module *module, const struct die_path *path)
{
	struct symbol_search *search = context;
	const struct symbol *symbol = search->symbol;
	Dwarf_Die die = path->die;
	uint64_t place;
	bool is_tls;
	if (dwarf_tag(&die) != DW_TAG_variable)
		return false;
	if (!die_location(&die, &place, &is_tls)) {
		if (!search->best.type && declares(search, path))
			search->best.type = type_of(search->printing, module, &die);
		return false;
	}
	if (is_tls != (symbol->type == STT_TLS) || place != symbol->address)
		return false;
	struct description description = { type_of(search->printing, module, &die),
					   die_unit_name(path), function_around(path) };
	// What is empty, or was dropped by the linker, can share its place with another.
	const char *name = dwarf_diename(&die);
	bool is_sure = name && strstr(symbol->name, name);
	if (is_sure || (!is_tls && type_bare(description.type)->size == symbol->size))
		search->best = description;
	return is_sure;
}

struct description names_describe(struct printing *printing, struct module *module,
				  const struct symbol *symbol)
{
	char spelling[SPELLING_SIZE];
	struct symbol_search search = { printing, symbol, symbol_spelling(symbol->name, spelling) };
	if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)
		return search.best;
	// Only a library that has the name is worth a download.
	module->modules->download_deadline_ns = printing->download_deadline_ns;
	dies_search(printing, module, DIES_OUTSIDE_FUNCTIONS, take_symbol, &search);
	module->modules->download_deadline_ns = 0;
	if (!search.best.type)
		dies_search(printing, module, DIES_ALL, take_symbol, &search);
	return search.best;
}

struct name_search {
	struct printing *printing;
	const struct name_scope *scope;
	struct near *near;
	const char *keyword;
	struct variable found;
	bool optimised_out;
};

static bool is_wanted(struct name_search *search, const struct die_path *path)
{
	Dwarf_Die die = path->die;
	if (search->scope->file && !path_ends_with(die_unit_name(path), search->scope->file))
		return false;
	if (die_has_name(path, search->near->wanted))
		return true;
	const char *name = dwarf_diename(&die);
	if (name && strcmp(name, search->near->wanted) == 0)
		name = die_full_name(search->printing, &die);
	if (name)
		near_offer(search->near, name);
	return false;
}

static bool search_scope(struct name_search *search, die_visitor *visit)
{
	struct printing *printing = search->printing;
	FOR_EACH (library, printing->loader.libraries, printing->loader.count)
		if (dies_search(printing, name_scope_module(printing, search->scope, library),
				DIES_OUTSIDE_FUNCTIONS, visit, search))
			return true;
	return false;
}

static bool take_variable(void *context, struct module *module, const struct die_path *path)
{
	struct name_search *search = context;
	Dwarf_Die die = path->die, parent = path->parent->die;
	int tag = dwarf_tag(&die);
	bool is_constant = dwarf_hasattr(&die, DW_AT_const_value), is_tls;
	if (!is_constant && (tag != DW_TAG_variable || dwarf_hasattr(&die, DW_AT_declaration) ||
			     dwarf_hasattr(&die, DW_AT_specification)))
		return false;
	if ((tag != DW_TAG_variable && tag != DW_TAG_enumerator && tag != DW_TAG_member) ||
	    !is_wanted(search, path))
		return false;
	struct variable found = { module->library,
				  tag == DW_TAG_enumerator
					  ? type_from_die(search->printing, module, &parent)
					  : type_of(search->printing, module, &die),
				  VARIABLE_CONSTANT };
	if (die_location(&die, &found.number, &is_tls) && !is_tls && found.number) {
		found.storage = VARIABLE_IN_MEMORY;
		found.number += module->library->entry.bias;
	} else if (!type_is_integral(type_bare(found.type)) ||
		   !die_number(&die, DW_AT_const_value, &found.number)) {
		search->optimised_out = true;
		return false;
	}
	search->found = found;
	return true;
}

struct latt_error *names_find_in_dwarf(struct printing *printing, const struct name_scope *scope,
				       struct near *near, struct variable *ret)
{
	struct name_search search = { printing, scope, near };
	if (!search_scope(&search, take_variable) && search.optimised_out)
		return error_create(LATT_ERROR_NOT_FOUND,
				    "'%s' was optimised out; the program keeps no such variable",
				    near->wanted);
	*ret = search.found;
	return NULL;
}

static bool suits_keyword(int tag, const char *keyword)
{
	bool is_struct = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
	if (!keyword)
		return is_struct || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
		       tag == DW_TAG_typedef || tag == DW_TAG_base_type;
	return *keyword == 'u'	 ? tag == DW_TAG_union_type
	       : *keyword == 'e' ? tag == DW_TAG_enumeration_type
				 : is_struct;
}

static bool take_type(void *context, struct module *module, const struct die_path *path)
{
	struct name_search *search = context;
	Dwarf_Die die = path->die;
	if (!suits_keyword(dwarf_tag(&die), search->keyword) || !is_wanted(search, path))
		return false;
	search->found.type = type_from_die(search->printing, module, &die);
	return !dwarf_hasattr(&die, DW_AT_declaration);
}

static struct latt_error *find_named_type(struct printing *printing,
					  const struct type_spelling *spelling,
					  const struct type **ret)
{
	struct name_scope scope;
	TRY(name_scope_read(printing, &spelling->name, &scope));
	struct near near = { printing, spelling->name.text };
	struct name_search search = { printing, &scope, &near, spelling->keyword };
	search_scope(&search, take_type);
	*ret = search.found.type;
	if (*ret)
		return NULL;
	return error_create(LATT_ERROR_NOT_FOUND, "no %s is called '%s'; %s",
			    spelling->keyword ? spelling->keyword : "type", near.wanted,
			    near_advice(&near, "without DWARF there are only C's own types"));
}

struct latt_error *names_find_type(struct printing *printing, const struct type_spelling *spelling,
				   const struct type **ret)
{
	const char *name = spelling->builtin ? spelling->builtin : spelling->name.text;
	*ret = spelling->keyword ? NULL : type_builtin(name);
	if (!*ret)
		TRY(find_named_type(printing, spelling, ret));
	for (unsigned i = 0; i < spelling->pointers; i++)
		*ret = type_pointer_to(printing, *ret);
	return NULL;
}

bool names_is_type(void *printing, const struct name *name)
{
	if (names_has_symbol(printing, name))
		return false;
	const struct type *type;
	struct latt_error *error =
		names_find_type(printing, &(struct type_spelling){ .name = *name }, &type);
	latt_error_destroy(error);
	return !error;
}
