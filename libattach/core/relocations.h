// The places where the loader has put, or will put, the address of a symbol; and which definition
// it takes.
#pragma once

#include "libattach/core/elf_image.h"

#define MAX_RELOCATIONS (1 << 24) // In each of an object's two tables.

struct relocation {
	uint64_t slot; // The address that is written.
	uint32_t type;
	uint32_t index; // In its table.
	bool in_plt;	// Only these can be bound lazily.
	int64_t addend;
	struct elf_symbol symbol;
	uint64_t name; // The address of the symbol's name.
};

// Returns false to stop the walk.
typedef bool relocation_visitor(void *context, const struct relocation *relocation);

// Visits each relocation that names a symbol, whatever its type, and the PLT's last.
enum walk_result relocations_walk(const struct reader *reader, const struct elf_dynamic *dynamic,
				  relocation_visitor *visit, void *context);

// The address of the name of a symbol's version, be that one that the object needs or one that it
// defines; 0 if it has none.
uint64_t relocations_version_name(const struct reader *reader, const struct elf_dynamic *dynamic,
				  const struct elf_symbol *symbol);

// What the loader would take from this object for a reference to `name`, with a version or NULL.
// That may be an indirect function, or TLS. A program that takes a function's address may offer its
// own PLT entry, as an undefined symbol with a value; a reference that is a call passes over that.
bool relocations_find_definition(const struct reader *reader, const struct elf_dynamic *dynamic,
				 const char *name, const char *version, bool is_call,
				 struct elf_symbol *ret);
