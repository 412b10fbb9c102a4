// Types, from DWARF or built in. They last as long as the printing, and no call here returns NULL
// for one: what cannot be made is TYPE_DAMAGED.
#pragma once

#include "libattach/print/dies.h"

enum type_kind {
	TYPE_DAMAGED,
	TYPE_UNKNOWN, // A symbol that has no DWARF: just a size.
	TYPE_OPAQUE,  // Described, but shown as bytes: a complex number, a pointer to a member.
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_CHARACTER,
	TYPE_BOOLEAN,
	TYPE_ENUM,
	TYPE_REAL,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_ARRAY,
	TYPE_STRUCT, // Or a class, or a union.
	TYPE_FUNCTION,
	TYPE_TYPEDEF,
	TYPE_QUALIFIED, // `name` is the qualifier.
};

#define UNBOUNDED UINT64_MAX

struct type {
	enum type_kind kind;
	const char *name;
	uint64_t size;
	bool is_signed;
	const struct type *target;
	uint64_t count; // An array's; or UNBOUNDED.
	Dwarf_Die die;
	struct module *module; // NULL if it has no DIE.

	// Filled in on first use.
	const struct type *definition;
	const struct members *members;
	const char *spelling;
};

// That which the DIE's DW_AT_type names; void if it has none.
const struct type *type_of(struct printing *printing, struct module *module, Dwarf_Die *die);
const struct type *type_from_die(struct printing *printing, struct module *module, Dwarf_Die *die);

// C's own types, those of <stdint.h>, and Rust's. NULL for any other name.
const struct type *type_builtin(const char *name);
const struct type *type_create(struct printing *printing, struct type type);
const struct type *type_pointer_to(struct printing *printing, const struct type *target);
const struct type *type_array_of(struct printing *printing, const struct type *element,
				 uint64_t count);

// Without typedefs and qualifiers.
const struct type *type_bare(const struct type *type);
// Likewise; and for a structure that is only declared there, its definition if any library has it.
const struct type *type_complete(struct printing *printing, const struct type *type);
bool type_is_declaration(const struct type *bare);
bool type_is_integral(const struct type *bare);

// As C writes it. In type_spelling.c.
const char *type_spell(struct printing *printing, const struct type *type);

void types_deinit(struct printing *printing);
