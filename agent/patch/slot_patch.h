// The slot patcher: chainable, removable wrapping of calls that go through a function pointer,
// such as a GOT entry or a runtime's API table.
//
//     slot -> head -> first wrapper -> its link's `*next` -> ... -> the original
//
// Every change is one atomic store, so threads may run through a chain meanwhile. Slots hold only
// the head. So a copy that someone took of a slot still works after the wrappers have left, and
// adding or removing a wrapper touches no slot. In a child, every head leads to its original.
//
// Changes need the loader's lock. A link must never be freed: a thread may still be in its wrapper.
#pragma once

#include <stdbool.h>

struct slot_link {
	void *wrapper;
	const int *rank;     // Lower runs first. Ranks may change, but not their order.
	void *_Atomic *next; // Where the wrapper finds what to call.
	struct slot_link *following;
};

struct slot_chain {
	void *head; // What to put in slots.
	void *original;
	struct slot_link *first;
};

// Returns false if all heads are taken.
bool slot_chain_init(struct slot_chain *chain, void *original);
// Only once the original has been unloaded, since its head will then serve another function.
void slot_chain_deinit(struct slot_chain *chain);

// Adding a link that is in the chain, or removing one that is not, does nothing.
void slot_chain_add(struct slot_chain *chain, struct slot_link *link);
void slot_chain_remove(struct slot_chain *chain, struct slot_link *link);
// Puts into effect a change to a link's `wrapper` or `next`.
void slot_chain_refresh(struct slot_chain *chain);

// Where the head of a chain without links leads. As a link's `next`, it makes that head a function
// which calls whatever follows the link.
void *_Atomic *slot_chain_target(const struct slot_chain *chain);

// The original if `value` is a head, else `value`.
void *slot_original(void *value);

// Stores `value` if the slot still holds `expected`, and returns whether it did. The slot must not
// share a page with code. A read-only page is read-only again afterwards.
bool slot_write(void **slot, void *expected, void *value);
