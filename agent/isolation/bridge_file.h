// Making a bridge (libattach/core/bridge.h): a copy of one library's symbol tables, and no more.
#pragma once

#include <link.h>

#include "libattach/core/bridge.h"

// Where each table goes in the file.
struct bridge_file {
	const char *soname;
	struct elf_dynamic source;
	size_t symbol_count;
	struct bridge_table {
		uint64_t from;
		size_t offset, size;
	} symbols, hash, versions, definitions, strings;
	size_t size;
};

// Returns false if `source` lacks a table that glibc's libraries have.
bool bridge_file_init(struct bridge_file *file, const struct link_entry *source,
		      const char *soname);
// `memory` has `file->size` bytes, all zero.
void bridge_file_write(const struct bridge_file *file, char *memory);

// Says where a symbol is to lead: `*entry` is its definition in the source, with the whole address
// as its value, and may be changed.
typedef void bridge_router(void *context, const char *name, const char *version, Elf64_Sym *entry);

// Only now that it is loaded is it known how far the source is. Until this, it goes by no name.
void bridge_file_connect(const struct bridge_file *file, const struct link_map *bridge,
			 bridge_router *route, void *context);

// Room in a loaded bridge for a list of BRIDGE_BASIC_COUNT link maps.
struct link_map **bridge_scope(const struct link_map *bridge);
