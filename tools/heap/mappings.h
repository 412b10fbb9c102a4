// The anonymous mappings that we have seen made. Any part of one can go. As blocks.h otherwise.
#pragma once

#include "tools/heap/counters.h"

struct range {
	uint64_t start, end;
	struct entry *entry;
	bool is_counted; // Of the pieces of one mapping, just one is.
};

void mappings_add(const void *address, size_t size, const struct stack *stack);
// Returns what it has taken out, as one range with the lowest piece's entry; or zeros.
struct range mappings_remove(const void *address, size_t size);
// Undoes that, after an mremap() that has left the old pages where they were.
void mappings_restore(struct range range, const struct latt_tool *owner);

void mappings_begin(bool is_new_process);
bool mappings_drain(void);
void mappings_release(void);
