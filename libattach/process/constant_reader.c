#include "libattach/process/constant_reader.h"

#include <stdlib.h>
#include <string.h>

#include "cpu.h"
#include "proto/macros.h"

#define MAX_PAGES 64

struct constant_reader {
	struct reader reader;
	const struct reader *source;
	size_t count;
	uint64_t addresses[MAX_PAGES];
	char pages[MAX_PAGES][CPU_PAGE_SIZE];
};

static const char *find_page(struct constant_reader *cache, uint64_t address)
{
	for (size_t i = 0; i < cache->count; i++)
		if (cache->addresses[i] == address)
			return cache->pages[i];
	if (cache->count == MAX_PAGES ||
	    !read_bytes(cache->source, address, cache->pages[cache->count], CPU_PAGE_SIZE))
		return NULL;
	cache->addresses[cache->count] = address;
	return cache->pages[cache->count++];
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

struct reader *constant_reader_create(const struct reader *source)
{
	struct constant_reader *cache = malloc(sizeof(*cache));
	if (!cache)
		return NULL;
	cache->reader.read = read_constant;
	cache->source = source;
	cache->count = 0;
	return &cache->reader;
}
