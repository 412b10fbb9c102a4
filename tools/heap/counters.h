// What one block adds to its stack's counters, and takes away again.
#pragma once

#include "tools/tally/tally.h"

// These are in the order of the types that they become.
enum {
	ALLOCATED_COUNT,
	ALLOCATED_BYTES,
	FREED_COUNT,
	LIVE_BYTES,
	PEAK_BYTES,
	LIVE_AT_SNAPSHOT,
};

// A sampled block stands for a fraction of others, so counts are kept in these parts.
#define COUNT_PARTS 64

struct weight {
	int64_t count, bytes;
};

static inline uint64_t address_hash(uint64_t address)
{
	return address * 0x9e3779b97f4a7c15ULL;
}

static inline void count_allocation(struct entry *entry, struct weight weight, bool is_live)
{
	entry_add(entry, ALLOCATED_COUNT, weight.count);
	entry_add(entry, ALLOCATED_BYTES, weight.bytes);
	if (is_live)
		entry_raise(entry, PEAK_BYTES, entry_add(entry, LIVE_BYTES, weight.bytes));
	else
		entry_add(entry, FREED_COUNT, weight.count);
}

static inline void count_release(struct entry *entry, struct weight weight)
{
	entry_add(entry, FREED_COUNT, weight.count);
	entry_add(entry, LIVE_BYTES, -weight.bytes);
}
