#include "agent/base/own_symbols.h"

#include "agent/agent.h"
#include "proto/macros.h"

struct link_entry own_link_entry(uint64_t link_map)
{
	struct link_entry entry = { 0 };
	link_entry_read(&own_memory, &agent->setup.layout, link_map, &entry);
	return entry;
}

void *own_symbol(uint64_t link_map, const char *name)
{
	struct link_entry library = own_link_entry(link_map);
	if (!library.dynamic)
		return NULL;
	return (void *)link_entry_symbol(&own_memory, &library, name);
}

// Nothing says how many there are, but the last one ends the last chain of the hash table.
size_t own_symbol_count(const struct elf_dynamic *dynamic, size_t *hash_size_ret)
{
	if (!dynamic->gnu_hash)
		return dynamic->sysv_hash ? ((const uint32_t *)dynamic->sysv_hash)[1] : 0;
	const struct {
		uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
		uint64_t bloom[];
	} *table = (const void *)dynamic->gnu_hash;
	const uint32_t *buckets = (const uint32_t *)(table->bloom + table->bloom_words);
	const uint32_t *chain = buckets + table->bucket_count, *end = chain;
	uint32_t last = 0;
	FOR_EACH (bucket, buckets, table->bucket_count)
		last = GREATER(last, *bucket);
	if (last)
		for (end += last - table->first_symbol; !(*end++ & 1);)
			;
	if (hash_size_ret)
		*hash_size_ret = (uint64_t)end - dynamic->gnu_hash;
	return table->first_symbol + (size_t)(end - chain);
}
