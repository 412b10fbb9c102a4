// The live blocks that we have seen allocated, by address. All but the last three calls may come
// from any thread at any time, also after the tool has finished.
#pragma once

#include "tools/heap/sampling.h"

#define BLOCK_FILTER_BITS 16

struct block {
	uint64_t address; // 0 for none.
	uint64_t entry : TABLE_ID_BITS, size : 64 - TABLE_ID_BITS;
};

// While sampling: how many blocks have each hash. It spares most calls of free() a lock.
extern _Atomic uint16_t block_filter[1 << BLOCK_FILTER_BITS];

static inline _Atomic uint16_t *block_filter_of(uint64_t address)
{
	return &block_filter[address_hash(address) >> (64 - BLOCK_FILTER_BITS)];
}

static inline bool blocks_may_hold(const void *address)
{
	return !sampling_interval ||
	       atomic_load_explicit(block_filter_of((uint64_t)address), memory_order_relaxed);
}

void blocks_add(const void *address, size_t size, const struct stack *stack);
// Comes before the allocator may give the address to another. Returns what it has taken out.
struct block blocks_remove(const void *address);
// Undoes that, after a realloc() that failed.
void blocks_restore(struct block block, const struct latt_tool *owner);

void blocks_begin(bool is_new_process);
// Once counting has stopped. Returns false if a thread stays inside.
bool blocks_drain(void);
void blocks_release(void);
