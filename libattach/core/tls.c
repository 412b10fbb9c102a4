#include "libattach/core/tls.h"

#include "cpu.h"
#include "proto/macros.h"

#define MAX_SLOTINFO_PARTS 4096

bool tls_read_generations(const struct reader *reader, const struct glibc_layout *layout,
			  struct tls_module *modules, size_t count)
{
	FOR_EACH (module, modules, count)
		module->generation = UINT64_MAX;
	uint64_t at, first_id = 0;
	if (!READ_VALUE(reader, layout->tls_slotinfo_list, &at))
		return false;
	for (int parts = 0; at; parts++) {
		struct {
			uint64_t length, next;
		} part;
		if (parts == MAX_SLOTINFO_PARTS || !READ_VALUE(reader, at, &part))
			return false;
		FOR_EACH (module, modules, count) {
			struct {
				uint64_t generation, link_map;
			} slot;
			uint64_t index = module->id - first_id;
			if (index >= part.length)
				continue;
			if (!READ_VALUE(reader, at + sizeof(part) + index * sizeof(slot), &slot))
				return false;
			if (slot.link_map == module->link_map)
				module->generation = slot.generation;
		}
		first_id += part.length;
		at = part.next;
	}
	return true;
}

// The descriptor points at the generation. The length comes before it, and module n is n after it.
bool tls_read_dtv(const struct reader *reader, const struct thread_entry *thread, uint64_t max_id,
		  struct dtv_entry *dtv)
{
	uint64_t start = thread->dtv - sizeof(*dtv);
	// Reading too much usually works, and saves a read to learn the length.
	if (read_bytes(reader, start, dtv, (max_id + 2) * sizeof(*dtv)))
		return true;
	uint64_t length = read_word_or_0(reader, start);
	if (!length || !read_bytes(reader, start, dtv, (LESSER(length, max_id) + 2) * sizeof(*dtv)))
		return false;
	dtv[0].value = length;
	return true;
}

uint64_t tls_block(const struct thread_entry *thread, const struct dtv_entry *dtv,
		   const struct tls_module *module)
{
	if (module->static_offset)
		return cpu_static_tls_block(thread->pthread, module->static_offset);
	// A thread updates its DTV lazily, so the entry may be for an earlier holder of this id.
	if (module->id > dtv[0].value || dtv[1].value < module->generation)
		return 0;
	uint64_t block = dtv[module->id + 1].value;
	return block == DTV_UNALLOCATED ? 0 : block;
}

int64_t tls_spare_static(const struct reader *reader, const struct glibc_layout *layout)
{
	if (!layout->tls_static_size || !layout->tls_static_used || !layout->pthread_size)
		return -1;
	uint64_t size = read_word_or_0(reader, layout->tls_static_size);
	uint64_t used = read_word_or_0(reader, layout->tls_static_used);
	if (!used || used > size || size - used < layout->pthread_size)
		return -1;
	return (int64_t)(size - used - layout->pthread_size);
}

bool keys_walk_values(const struct reader *reader, const struct thread_entry *thread,
		      const struct key_slot *keys, key_value_visitor *visit, void *context)
{
	for (uint32_t block = 0; block < ARRAY_SIZE(thread->key_blocks); block++) {
		struct key_slot values[GLIBC_KEYS_PER_BLOCK];
		if (!thread->key_blocks[block])
			continue;
		if (!read_bytes(reader, thread->key_blocks[block], values, sizeof(values)))
			return false;
		for (uint32_t i = 0; i < GLIBC_KEYS_PER_BLOCK; i++) {
			uint32_t key = block * GLIBC_KEYS_PER_BLOCK + i;
			if (values[i].value && key_in_use(values[i].sequence) &&
			    values[i].sequence == keys[key].sequence)
				visit(context, key, values[i].value);
		}
	}
	return true;
}
