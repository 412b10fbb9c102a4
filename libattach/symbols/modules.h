// A process's libraries in libdwfl, each reported only when it is first needed.
#pragma once

#include <elfutils/libdwfl.h>

#include "libattach/loader/loader.h"

struct modules {
	struct loader *loader;
	Dwfl *dwfl;
};

// The loader's libraries must stay as they are for as long as this is in use.
struct latt_error *modules_init(struct modules *modules, struct loader *loader);
void modules_deinit(struct modules *modules);

// NULL if no library holds the address.
Dwfl_Module *modules_at(struct modules *modules, uint64_t address);

// The function that holds the address, or NULL. It is valid as long as `modules`.
const char *modules_function_name(struct modules *modules, uint64_t address);

// Looks up several names at once in a library's full symbol table. Those it lacks stay as they are.
struct wanted_symbol {
	const char *name;
	uint64_t *address;
};
void modules_find_symbols(struct modules *modules, const struct library *library,
			  const struct wanted_symbol *wanted, size_t count);
