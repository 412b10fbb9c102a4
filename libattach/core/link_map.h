// Walking the loader's namespaces and their libraries.
#pragma once

#include "libattach/core/elf_image.h"
#include "libattach/core/layout.h"

#define MAX_LIBRARIES 65536

// One struct link_map. With no glibc layout, as on musl, only the first group is filled in.
struct link_entry {
	uint64_t address;
	uint64_t bias;
	uint64_t name;
	uint64_t dynamic;
	uint64_t next, previous;
	int64_t namespace_id;

	bool proxy; // The loader's own entry in a further namespace. The rest describes the real
		    // one.
	bool relocated;
	bool init_called;
	uint16_t phdr_count;
	uint64_t phdr;
	uint64_t tls_module;
	uint64_t tls_size;
	uint64_t tls_static_offset; // Below the thread pointer; 0 if the block is dynamic.
};

bool link_entry_read(const struct reader *reader, const struct glibc_layout *layout,
		     uint64_t address, struct link_entry *ret);
bool link_entry_segments(const struct reader *reader, const struct link_entry *entry,
			 struct elf_segments *ret);
// As elf_symbol_find(), for one look-up in one library.
uint64_t link_entry_symbol(const struct reader *reader, const struct link_entry *entry,
			   const char *name);

// Returns false to stop the walk.
typedef bool link_visitor(void *context, const struct link_entry *entry);

// Visits every library, namespace by namespace, in load order. Damage in one namespace does not
// keep the others from being walked.
enum walk_result link_map_walk(const struct reader *reader, const struct glibc_layout *layout,
			       link_visitor *visit, void *context);

// Whether the loader is in the middle of adding or removing libraries, in any namespace.
bool link_map_is_changing(const struct reader *reader, const struct glibc_layout *layout);
// Which of the two: RT_ADD or RT_DELETE, else RT_CONSISTENT.
int link_map_state(const struct reader *reader, const struct glibc_layout *layout);
