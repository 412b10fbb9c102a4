// The agent's own allocator. A hook may run while the program's is locked, or is being replaced.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARENA_SIZE_CLASSES 18 // 32 bytes to 4 MiB.
#define ARENA_CHUNK_SIZE ((size_t)256 << 10)
#define ARENA_LIMIT ((size_t)128 << 20)

// All zeros is an empty arena. The owner serialises calls.
struct arena {
	struct arena_chunk *chunks;
	char *fresh, *fresh_end;
	size_t mapped;
	void *free_blocks[ARENA_SIZE_CLASSES];
};

// Returns NULL past ARENA_LIMIT, or when the kernel has no more.
void *arena_allocate(struct arena *arena, size_t size);
void arena_release(struct arena *arena, void *memory, size_t size);
bool arena_holds(const struct arena *arena, const void *address);

// Returns all memory to the kernel, and leaves the arena empty.
void arena_deinit(struct arena *arena);
