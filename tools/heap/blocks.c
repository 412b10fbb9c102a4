#include "tools/heap/blocks.h"

#include <string.h>

#define SHARD_BITS 8
#define FIRST_CAPACITY 256

// A thread touches the table of stacks only while it holds a shard's guard. So once each guard has
// been free, all memory can go.
static struct shard {
	_Alignas(64) struct guard guard;
	struct block *slots;
	size_t capacity, count;
} shards[1 << SHARD_BITS];

_Atomic uint16_t block_filter[1 << BLOCK_FILTER_BITS];

// By page, since allocators give a page to one thread.
static struct shard *enter_shard(uint64_t address)
{
	struct shard *shard = &shards[address_hash(address >> 12) >> (64 - SHARD_BITS)];
	return tally_enter(&shard->guard) ? shard : NULL;
}

static size_t home_of(const struct shard *shard, uint64_t address)
{
	return address_hash(address) >> (__builtin_clzll(shard->capacity) + 1);
}

// The slot that has the address, or else the empty one where it would go.
static struct block *slot_of(const struct shard *shard, uint64_t address)
{
	size_t at = home_of(shard, address);
	while (shard->slots[at].address && shard->slots[at].address != address)
		at = (at + 1) & (shard->capacity - 1);
	return &shard->slots[at];
}

static bool make_room(struct shard *shard)
{
	if (shard->count < shard->capacity / 2)
		return true;
	size_t old_capacity = shard->capacity, capacity = old_capacity * 2 ?: FIRST_CAPACITY;
	struct block *old = shard->slots, *slots = memory_map(capacity * sizeof(*slots));
	if (!slots)
		return shard->count < old_capacity / 8 * 7;
	shard->slots = slots;
	shard->capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].address)
			*slot_of(shard, old[i].address) = old[i];
	memory_unmap(old, old_capacity * sizeof(*old));
	return true;
}

static bool insert(struct shard *shard, struct block block)
{
	if (!make_room(shard)) {
		tally.dropped++;
		return false;
	}
	struct block *slot = slot_of(shard, block.address);
	if (slot->address) { // It was freed in some way that we do not see.
		count_release(table_entry(slot->entry), sampling_weight(slot->size));
	} else {
		shard->count++;
		if (sampling_interval)
			++*block_filter_of(block.address);
	}
	*slot = block;
	return true;
}

// Later slots move up, so that no search ends at the hole.
static void erase(struct shard *shard, struct block *slot)
{
	if (sampling_interval)
		--*block_filter_of(slot->address);
	size_t mask = shard->capacity - 1, hole = (size_t)(slot - shard->slots);
	for (size_t at = (hole + 1) & mask; shard->slots[at].address; at = (at + 1) & mask) {
		size_t home = home_of(shard, shard->slots[at].address);
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			shard->slots[hole] = shard->slots[at];
			hole = at;
		}
	}
	shard->slots[hole].address = 0;
	shard->count--;
}

void blocks_add(const void *address, size_t size, const struct stack *stack)
{
	struct shard *shard = enter_shard((uint64_t)address);
	if (!shard)
		return;
	struct entry *entry = table_find(stack, NULL, NULL);
	struct block block = { (uint64_t)address, entry->id, size };
	count_allocation(entry, sampling_weight(block.size), insert(shard, block));
	guard_leave(&shard->guard);
}

struct block blocks_remove(const void *address)
{
	struct block block = { 0 };
	struct shard *shard = enter_shard((uint64_t)address);
	if (!shard)
		return block;
	struct block *slot = shard->count ? slot_of(shard, (uint64_t)address) : &block;
	if (slot->address) {
		block = *slot;
		erase(shard, slot);
		count_release(table_entry(block.entry), sampling_weight(block.size));
	}
	guard_leave(&shard->guard);
	return block;
}

void blocks_restore(struct block block, const struct latt_tool *owner)
{
	struct shard *shard = block.address ? enter_shard(block.address) : NULL;
	if (!shard)
		return;
	struct weight weight = sampling_weight(block.size);
	if (owner == tally.tool && insert(shard, block))
		count_release(table_entry(block.entry),
			      (struct weight){ -weight.count, -weight.bytes });
	guard_leave(&shard->guard);
}

void blocks_begin(bool is_new_process)
{
	for (struct shard *shard = shards; shard < shards + COUNT_OF(shards); shard++) {
		if (is_new_process)
			guard_leave(&shard->guard);
		shard->slots = NULL;
		shard->capacity = shard->count = 0;
	}
	if (sampling_interval)
		memset((void *)block_filter, 0, sizeof(block_filter));
}

bool blocks_drain(void)
{
	for (struct shard *shard = shards; shard < shards + COUNT_OF(shards); shard++)
		if (!guard_drain(&shard->guard))
			return false;
	return true;
}

void blocks_release(void)
{
	for (struct shard *shard = shards; shard < shards + COUNT_OF(shards); shard++)
		memory_unmap(shard->slots, shard->capacity * sizeof(*shard->slots));
}
