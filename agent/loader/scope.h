// Looking a symbol up as the loader would, but without entering it. This needs the loader's lock.
#pragma once

#include "agent/loader/libraries.h"
#include "libattach/core/relocations.h"

struct definition {
	struct library *library;
	struct elf_symbol symbol;
};

// As the hooks are armed.
void scope_init(void);

// What the loader binds that relocation to.
bool scope_find(const struct library *from, const struct relocation *relocation,
		struct definition *ret);

// It runs the resolver of an indirect function. NULL for TLS.
void *definition_address(const struct definition *definition);
// False for a program's PLT entry that stands for a function, since that leads to a slot itself.
bool definition_is_function(const struct definition *definition);

// The name of the version that a symbol needs or has, or NULL.
const char *symbol_version(const struct library *library, const struct elf_symbol *symbol);
