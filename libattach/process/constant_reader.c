#include "libattach/process/constant_reader.h"

#include <stdlib.h>
#include <string.h>

#include "cpu.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define USUAL_PAGES 64
#define MANY_PAGES 16384

struct place {
	uint64_t address;
	const char *page; // NULL if the place is free.
};

// A hash table that is never more than half full, and after it the pages.
struct constant_reader {
	struct reader reader;
	const struct reader *source;
	size_t count, capacity;
	struct place places[];
};

static const char *find_page(struct constant_reader *cache, uint64_t address)
{
	size_t size = 2 * cache->capacity,
	       index = hash_word(0, address / CPU_PAGE_SIZE) & (size - 1);
	while (cache->places[index].page && cache->places[index].address != address)
		index = (index + 1) & (size - 1);
	struct place *place = &cache->places[index];
	char *fresh = (char *)(cache->places + size) + cache->count * CPU_PAGE_SIZE;
	if (!place->page && cache->count < cache->capacity &&
	    read_bytes(cache->source, address, fresh, CPU_PAGE_SIZE)) {
		*place = (struct place){ address, fresh };
		cache->count++;
	}
	return place->page;
}

static bool read_constant(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	struct constant_reader *cache = (struct constant_reader *)reader;
	uint64_t offset = address % CPU_PAGE_SIZE;
	const char *page =
		size <= CPU_PAGE_SIZE - offset ? find_page(cache, address - offset) : NULL;
	if (!page)
		return read_bytes(cache->source, address, buffer, size);
	memcpy(buffer, page + offset, size);
	return true;
}

static struct reader *create(const struct reader *source, size_t capacity)
{
	size_t table_size = 2 * capacity * sizeof(struct place);
	struct constant_reader *cache =
		malloc(sizeof(*cache) + table_size + capacity * CPU_PAGE_SIZE);
	if (!cache)
		return NULL;
	*cache = (struct constant_reader){ { read_constant }, source, 0, capacity };
	memset(cache->places, 0, table_size);
	return &cache->reader;
}

struct reader *constant_reader_create(const struct reader *source)
{
	return create(source, USUAL_PAGES);
}

struct reader *constant_reader_create_large(const struct reader *source)
{
	return create(source, MANY_PAGES);
}
