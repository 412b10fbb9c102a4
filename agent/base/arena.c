#include "agent/base/arena.h"

#include <sys/mman.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

#define SMALLEST_BLOCK ((size_t)32)

struct arena_chunk {
	struct arena_chunk *next;
	size_t size;
};

static size_t size_class(size_t size)
{
	size_t rank = 0;
	while (rank < ARENA_SIZE_CLASSES && SMALLEST_BLOCK << rank < size)
		rank++;
	return rank;
}

static bool grow(struct arena *arena, size_t block_size)
{
	size_t size = ALIGN_UP(block_size + sizeof(struct arena_chunk), ARENA_CHUNK_SIZE);
	if (arena->mapped + size > ARENA_LIMIT)
		return false;
	struct arena_chunk *chunk =
		sys_map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!chunk)
		return false;
	*chunk = (struct arena_chunk){ arena->chunks, size };
	arena->chunks = chunk;
	arena->mapped += size;
	arena->fresh = (char *)(chunk + 1);
	arena->fresh_end = (char *)chunk + size;
	return true;
}

void *arena_allocate(struct arena *arena, size_t size)
{
	size_t rank = size_class(size), block_size = SMALLEST_BLOCK << rank;
	if (rank == ARENA_SIZE_CLASSES)
		return NULL;
	void *block = arena->free_blocks[rank];
	if (block) {
		arena->free_blocks[rank] = *(void **)block;
		return block;
	}
	if ((size_t)(arena->fresh_end - arena->fresh) < block_size && !grow(arena, block_size))
		return NULL;
	arena->fresh += block_size;
	return arena->fresh - block_size;
}

void arena_release(struct arena *arena, void *memory, size_t size)
{
	void **list = &arena->free_blocks[size_class(size)];
	*(void **)memory = *list;
	*list = memory;
}

bool arena_holds(const struct arena *arena, const void *address)
{
	const struct arena_chunk *chunk = arena->chunks;
	while (chunk && (uintptr_t)address - (uintptr_t)chunk >= chunk->size)
		chunk = chunk->next;
	return chunk;
}

void arena_deinit(struct arena *arena)
{
	for (struct arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		SYS(munmap, chunk, chunk->size);
	}
	*arena = (struct arena){ 0 };
}
