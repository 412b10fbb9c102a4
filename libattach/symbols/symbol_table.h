// A library's symbols, in order of address. libdwfl would scan all of them for each look-up.
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

#include "libattach/base/pool.h"

struct symbol {
	const char *name; // Mangled, and without a version.
	const char *file; // For a local symbol: its source file's name, if that was kept.
	uint64_t address; // In the file; for STT_TLS, the offset in the library's block.
	uint64_t size;
	unsigned char type;    // STT_*
	unsigned char binding; // STB_*
	bool old_version;      // It was name@VERSION, which new programs do not link to.
	uint64_t reach;	       // The highest end among the symbols up to this one.
};

// Zeros are an empty table. It holds only symbols that the library defines.
struct symbol_table {
	size_t count;
	struct symbol *symbols;
	struct pool names;
};

// From its .symtab. The names are valid as long as `elf`.
void symbol_table_read_file(struct symbol_table *table, Elf *elf);
// The table may outlive the module.
void symbol_table_read_module(struct symbol_table *table, Dwfl_Module *module);
void symbol_table_deinit(struct symbol_table *table);

// The innermost function or object that holds the address, by the most public of its names; or
// NULL. It is never just the nearest one before, which in a stripped file is a wrong name.
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);
// The last one that begins at or before the address, wherever it ends; or NULL.
const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address);
