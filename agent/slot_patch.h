// The slot patcher: chainable, removable wrapping of calls that go through a function pointer,
// such as a GOT entry or a runtime's API table.
//
//     slot -> thunk -> first wrapper -> its link's `next` -> ... -> the original
//
// Every change is one atomic store, so threads may run through a chain meanwhile. Slots hold only
// the thunk, which stays valid for good. So a copy that someone took of a slot still works after
// the wrappers have left, and adding or removing a wrapper touches no slot.
//
// The caller serialises changes. A link must never be freed: a thread may still be in its wrapper.
#pragma once

#include <stdbool.h>

struct slot_link {
	void *wrapper;
	int order;	    // Lower runs first.
	void *_Atomic next; // What the wrapper calls.
	struct slot_link *following;
};

// The one chain for a function; NULL if all are taken.
struct slot_chain *slot_chain_for(void *original);
void *slot_chain_original(const struct slot_chain *chain);

// Adding a link that is in the chain, or removing one that is not, does nothing.
void slot_chain_add(struct slot_chain *chain, struct slot_link *link);
void slot_chain_remove(struct slot_chain *chain, struct slot_link *link);

// Points the slot at the chain if it still holds `expected`. Returns whether it now leads there.
// The slot must not share a page with code. A read-only page is read-only again afterwards.
bool slot_redirect(void **slot, void *expected, struct slot_chain *chain);

// Points the slot at the original again, unless someone else has taken it over since.
void slot_restore(void **slot, struct slot_chain *chain);

// Stores `value` if the slot still holds `expected`, and returns whether it did. The slot must not
// share a page with code. A read-only page is read-only again afterwards.
bool slot_write(void **slot, void *expected, void *value);
