// Many small allocations that are freed together.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Zeros are an empty pool.
struct pool {
	struct pool_block *block; // The newest.
	size_t used;
	bool failed; // An allocation has failed. Checking this once, at the end, is enough.
};

void pool_deinit(struct pool *pool);

// Zeroed memory, or NULL if there is none. A count of 0 is not a failure.
void *pool_allocate(struct pool *pool, size_t count, size_t size);
#define POOL_ARRAY(pool, type, count) ((type *)pool_allocate(pool, count, sizeof(type)))

void *pool_copy(struct pool *pool, const void *data, size_t size);
// Returns NULL for NULL.
const char *pool_copy_text(struct pool *pool, const char *text);

// Adds to a list of pointers, as results have them. Returns the new, zeroed element; or NULL.
void *pool_append(struct pool *pool, void *list_pointer, size_t *count, size_t element_size);
#define POOL_APPEND(pool, list, count, type) \
	((type *)pool_append(pool, (void *)&(list), &(count), sizeof(type)))
// For a list that is known to have nothing, where NULL would mean that it is unknown.
#define POOL_EMPTY_LIST(pool) pool_allocate(pool, 1, sizeof(void *))
