#include "libattach/base/pool.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

#define BLOCK_SIZE ((size_t)64 << 10)

struct pool_block {
	struct pool_block *previous;
	size_t size;
	max_align_t data[];
};

void pool_deinit(struct pool *pool)
{
	while (pool->block) {
		struct pool_block *block = pool->block;
		pool->block = block->previous;
		free(block);
	}
}

static bool grow(struct pool *pool, size_t needed)
{
	size_t size = GREATER(needed, BLOCK_SIZE);
	struct pool_block *block = malloc(sizeof(*block) + size);
	if (!block)
		return false;
	*block = (struct pool_block){ pool->block, size };
	pool->block = block;
	pool->used = 0;
	return true;
}

void *pool_allocate(struct pool *pool, size_t count, size_t size)
{
	size_t bytes;
	bool sane = !__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2;
	bytes = ALIGN_UP(bytes, _Alignof(max_align_t));
	bool fits = pool->block && bytes <= pool->block->size - pool->used;
	if (!sane || (!fits && !grow(pool, bytes))) {
		pool->failed = true;
		return NULL;
	}
	char *memory = (char *)pool->block->data + pool->used;
	pool->used += bytes;
	return memset(memory, 0, bytes);
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
	void *copy = pool_allocate(pool, size, 1);
	return copy ? memcpy(copy, data, size) : NULL;
}

const char *pool_copy_text(struct pool *pool, const char *text)
{
	return text ? pool_copy(pool, text, strlen(text) + 1) : NULL;
}

// The capacity is the count, rounded up to a power of two.
void *pool_append(struct pool *pool, void *list_pointer, size_t *count, size_t element_size)
{
	void ***list = list_pointer;
	void *element = pool_allocate(pool, 1, element_size);
	void **grown = *count & (*count - 1) ? *list : POOL_ARRAY(pool, void *, 2 * *count + 1);
	if (!element || !grown)
		return NULL;
	if (*count && grown != *list)
		memcpy(grown, *list, *count * sizeof(void *));
	grown[(*count)++] = element;
	*list = grown;
	return element;
}
