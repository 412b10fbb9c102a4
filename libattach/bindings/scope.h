// The libraries in which the loader looks for one library's imports, in its order.
#pragma once

#include "libattach/loader/loader.h"

struct provider {
	const struct library *library;
	struct elf_dynamic dynamic;
};

struct scope {
	size_t count;
	struct provider *providers; // To be freed.
	bool is_guess;		    // The loader's own list was not found, so this is load order.
};

// Returns false if out of memory.
bool scope_read(const struct loader *loader, const struct library *library, struct scope *ret);
