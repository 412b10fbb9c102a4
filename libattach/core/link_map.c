#include "libattach/core/link_map.h"

#include <link.h>

#include "proto/macros.h"

#define R_DEBUG_NEXT sizeof(struct r_debug) // From glibc 2.35, where r_version is 2.

static size_t link_map_size(const struct glibc_layout *layout)
{
	if (layout->link_map_tls_image)
		return layout->link_map_tls_image + LINK_MAP_TLS_IMAGE_TO_MODULE + sizeof(uint64_t);
	if (layout->link_map_phdr)
		return layout->link_map_phdr + LINK_MAP_PHDR_TO_FLAGS + sizeof(uint32_t);
	return sizeof(struct link_map);
}

static void parse_private(const struct glibc_layout *layout, const char *map,
			  struct link_entry *entry)
{
	entry->phdr = word_at(map, layout->link_map_phdr);
	entry->phdr_count = (uint16_t)int_at(map, layout->link_map_phdr + LINK_MAP_PHDR_TO_PHNUM);
	uint32_t flags = int_at(map, layout->link_map_phdr + LINK_MAP_PHDR_TO_FLAGS);
	entry->relocated = flags >> layout->link_map_relocated_bit & 1;
	entry->init_called = flags >> layout->link_map_relocated_bit & 2;
	if (!layout->link_map_tls_image || entry->proxy)
		return;
	const char *tls = map + layout->link_map_tls_image;
	entry->tls_size = word_at(tls, LINK_MAP_TLS_IMAGE_TO_SIZE);
	entry->tls_module = entry->tls_size ? word_at(tls, LINK_MAP_TLS_IMAGE_TO_MODULE) : 0;
	// "No offset" and "forced dynamic" are 0, -1 or -2, depending on the version.
	int64_t offset = (int64_t)word_at(tls, LINK_MAP_TLS_IMAGE_TO_OFFSET);
	entry->tls_static_offset = offset > 0 ? (uint64_t)offset : 0;
}

bool link_entry_read(const struct reader *reader, const struct glibc_layout *layout,
		     uint64_t address, struct link_entry *ret)
{
	char copy[LINK_MAP_MAX_SIZE];
	size_t size = link_map_size(layout);
	const char *map = size <= sizeof(copy) ? view_bytes(reader, address, copy, size) : NULL;
	if (!map)
		return false;
	*ret = (struct link_entry){
		.address = address,
		.bias = word_at(map, offsetof(struct link_map, l_addr)),
		.name = word_at(map, offsetof(struct link_map, l_name)),
		.dynamic = word_at(map, offsetof(struct link_map, l_ld)),
		.next = word_at(map, offsetof(struct link_map, l_next)),
		.previous = word_at(map, offsetof(struct link_map, l_prev)),
	};
	if (!layout->link_map_phdr)
		return true;
	ret->namespace_id = (int64_t)word_at(map, LINK_MAP_NAMESPACE);
	uint64_t real = word_at(map, LINK_MAP_REAL);
	ret->proxy = real != address;
	map = ret->proxy ? view_bytes(reader, real, copy, size) : map;
	if (!map)
		return false;
	// glibc 2.17 leaves the bias out of a proxy.
	ret->bias = word_at(map, offsetof(struct link_map, l_addr));
	parse_private(layout, map, ret);
	return true;
}

bool link_entry_segments(const struct reader *reader, const struct link_entry *entry,
			 struct elf_segments *ret)
{
	if (entry->phdr)
		return elf_segments_read(reader, entry->bias, entry->phdr, entry->phdr_count, ret);
	return elf_segments_read_at(reader, entry->bias, ret);
}

uint64_t link_entry_symbol(const struct reader *reader, const struct link_entry *entry,
			   const char *name)
{
	struct elf_dynamic dynamic;
	if (!elf_dynamic_read(reader, entry->bias, entry->dynamic, &dynamic))
		return 0;
	return elf_symbol_find(reader, &dynamic, name, NULL);
}

static uint64_t namespace_count(const struct reader *reader, const struct glibc_layout *layout)
{
	if (!layout->namespace_stride)
		return 1;
	uint64_t count = read_word_or_0(
		reader, layout->rtld_global + GLIBC_NAMESPACES * layout->namespace_stride);
	return count >= 1 && count <= GLIBC_NAMESPACES ? count : GLIBC_NAMESPACES;
}

// Checking each back link also catches every loop: the entry where it closes has two predecessors.
static enum walk_result walk_namespace(const struct reader *reader,
				       const struct glibc_layout *layout, int64_t namespace_id,
				       size_t *budget, link_visitor *visit, void *context)
{
	uint64_t head = layout->namespace_stride
				? layout->rtld_global + namespace_id * layout->namespace_stride
				: layout->r_debug + offsetof(struct r_debug, r_map);
	uint64_t address, previous = 0;
	if (!READ_VALUE(reader, head, &address))
		return WALK_UNREADABLE;
	while (address) {
		struct link_entry entry;
		if (!*budget)
			return WALK_TOO_LONG;
		--*budget;
		if (!link_entry_read(reader, layout, address, &entry))
			return WALK_UNREADABLE;
		if (entry.previous != previous || entry.namespace_id != namespace_id)
			return WALK_BROKEN;
		if (!visit(context, &entry))
			return WALK_STOPPED;
		previous = address;
		address = entry.next;
	}
	return WALK_DONE;
}

enum walk_result link_map_walk(const struct reader *reader, const struct glibc_layout *layout,
			       link_visitor *visit, void *context)
{
	enum walk_result worst = WALK_DONE;
	size_t budget = MAX_LIBRARIES;
	int64_t count = (int64_t)namespace_count(reader, layout);
	for (int64_t id = 0; id < count && worst < WALK_TOO_LONG; id++) {
		enum walk_result result =
			walk_namespace(reader, layout, id, &budget, visit, context);
		worst = GREATER(worst, result);
	}
	return worst;
}

int link_map_state(const struct reader *reader, const struct glibc_layout *layout)
{
	uint64_t address = layout->r_debug, count = namespace_count(reader, layout);
	for (uint64_t next_id = 1; address && next_id <= GLIBC_NAMESPACES; next_id++) {
		struct r_debug debug;
		if (!READ_VALUE(reader, address, &debug))
			break;
		if (debug.r_state != RT_CONSISTENT)
			return debug.r_state;
		if (debug.r_version >= 2)
			address = read_word_or_0(reader, address + R_DEBUG_NEXT);
		else if (next_id < count) // With no chain, each slot ends in its own r_debug.
			address = layout->rtld_global + (next_id + 1) * layout->namespace_stride -
				  sizeof(debug);
		else
			break;
	}
	return RT_CONSISTENT;
}

bool link_map_is_changing(const struct reader *reader, const struct glibc_layout *layout)
{
	return link_map_state(reader, layout) != RT_CONSISTENT;
}
