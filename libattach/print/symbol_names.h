// The ways in which a user may spell a symbol, and the libraries that a name may be in.
#pragma once

#include "libattach/print/printing.h"

#define SPELLING_SIZE 2048

// Demangled, without parameters, hashes, ABI tags, anonymous namespaces or a compiler's suffix:
// what one writes in the source. Returns `buffer`.
const char *symbol_spelling(const char *symbol, char buffer[SPELLING_SIZE]);

// By that spelling, by the one that is shown, or as it is.
bool symbol_is_called(const char *symbol, const char *name);

// Whether it is gcc's or clang's symbol for a C function's static variable of that name.
bool symbol_is_function_static(const char *symbol, const char *name);

// Whether `given` is the path, or its end from a slash on.
bool path_ends_with(const char *path, const char *given);

// What a name's scopes come to.
struct name_scope {
	int64_t namespace_id;
	const char *library, *file; // NULL for any.
};

struct latt_error *name_scope_read(struct printing *printing, const struct name *name,
				   struct name_scope *ret);
// The library's module if it is within the scope; else NULL.
struct module *name_scope_module(struct printing *printing, const struct name_scope *scope,
				 const struct library *library);
