// Counters for each distinct stack and label. Entries never move or go. Finding one that exists
// takes no lock, and all but the first two calls are async-signal-safe.
#pragma once

#include "tools/tally/system.h"

#define TABLE_COUNTERS 6
#define TABLE_MAX_DEPTH 128
#define TABLE_ID_BITS 24

struct stack {
	size_t depth;
	bool truncated;
	uint64_t frames[TABLE_MAX_DEPTH];
};

struct entry {
	_Alignas(64) _Atomic int64_t counters[TABLE_COUNTERS];
	uint64_t checksum, changed_in; // For report.c.

	// The rest is on cache lines that threads only read.
	uint64_t hash;
	uint32_t id, next_in_bucket;
	_Atomic uint32_t newer;
	_Atomic uint32_t epoch; // Of the libraries, when the frames were last seen to be right.
	const char *label;	// From table_text(), or NULL.
	struct entry *parent;	// Its frames are the callers of these; or NULL.
	uint16_t depth;
	bool truncated, is_text;
	uint64_t frames[]; // As libraries.h has them.
};

bool table_create(void);
// No thread may be using it.
void table_destroy(void);

// Of the calling thread. Returns false if the tool has finished.
static inline bool stack_take(struct latt_tool *tool, struct stack *ret)
{
	int depth = latt_backtrace(tool, NULL, ret->frames, TABLE_MAX_DEPTH, &ret->truncated);
	ret->depth = depth < 0 ? 0 : (size_t)depth;
	return depth >= 0;
}

// When there is no room, all share one entry, which has no frames and says so in its label.
struct entry *table_find(const struct stack *stack, const char *label, struct entry *parent);
bool table_is_overflow(const struct entry *entry);
// The one copy of a text; or of a stand-in, when there is no room.
const char *table_text(const char *text);
// 32 bits or fewer, and back.
uint32_t table_id_of_text(const char *text);
const char *table_text_of_id(uint32_t id);

struct entry *table_entry(uint32_t id);
// Oldest first, without the texts. NULL begins and ends it.
struct entry *table_next(const struct entry *entry);

static inline int64_t entry_add(struct entry *entry, size_t counter, int64_t amount)
{
	return atomic_fetch_add_explicit(&entry->counters[counter], amount, memory_order_relaxed) +
	       amount;
}

static inline void entry_raise(struct entry *entry, size_t counter, int64_t value)
{
	int64_t seen = atomic_load_explicit(&entry->counters[counter], memory_order_relaxed);
	while (seen < value &&
	       !atomic_compare_exchange_weak(&entry->counters[counter], &seen, value))
		;
}
