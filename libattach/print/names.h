// What a name stands for. Addresses come from symbol tables, so they need no DWARF.
#pragma once

#include "libattach/print/types.h"

struct variable {
	const struct library *library;
	const struct type *type;
	enum {
		VARIABLE_IN_MEMORY,
		VARIABLE_THREAD_LOCAL,
		VARIABLE_CONSTANT,
	} storage;
	uint64_t number; // Its address, its offset in a block, or its value.
	bool is_errno;
};

// An unknown name's error suggests near ones, and an ambiguous one's lists the choices.
struct latt_error *names_find_variable(struct printing *printing, const struct name *name,
				       struct variable *ret);
bool names_has_symbol(struct printing *printing, const struct name *name);

// These are in dwarf_names.c.
struct name_scope;
struct latt_error *names_find_type(struct printing *printing, const struct type_spelling *spelling,
				   const struct type **ret);
// For struct type_oracle, with the printing as its context.
bool names_is_type(void *printing, const struct name *name);
// An enumerator, or a variable that has no symbol. Sets `library` only if there is one.
struct near;
struct latt_error *names_find_in_dwarf(struct printing *printing, const struct name_scope *scope,
				       struct near *near, struct variable *ret);

// What the DWARF says of a symbol. All is NULL if it says nothing.
struct description {
	const struct type *type;
	const char *file;
	const char *function; // That it is a static variable of.
};
struct description names_describe(struct printing *printing, struct module *module,
				  const struct symbol *symbol);
