// The slots in which a library has the addresses of symbols. This needs the loader's lock.
#pragma once

#include "agent/loader/scope.h"

// The relocation's slot if we can swap it at one stroke, else NULL.
void **import_slot(const struct elf_segments *segments, const struct relocation *relocation);

// Whether `value`, from that slot, still leads to the loader and not to the function.
bool import_is_lazy(const struct library *library, const struct relocation *relocation,
		    void *value);

// Binds a lazy slot as its first call would. Returns what to call, or NULL if nothing defines it.
void *import_bind(const struct library *library, const struct relocation *relocation);
