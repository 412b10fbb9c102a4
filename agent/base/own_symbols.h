// This process's libraries and their dynamic symbols. The caller keeps the library loaded.
#pragma once

#include "libattach/core/link_map.h"

struct link_entry own_link_entry(uint64_t link_map);

// As elf_symbol_find(), in the library that has this link map; or NULL.
void *own_symbol(uint64_t link_map, const char *name);

// How many entries its symbol table has. `hash_size_ret`, which may be NULL, gets the size of its
// GNU hash table if it has one.
size_t own_symbol_count(const struct elf_dynamic *dynamic, size_t *hash_size_ret);
