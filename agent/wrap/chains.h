// A chain for each wrapped function, with a link for each wrap that applies to it. This needs the
// loader's lock.
//
// A thread can be anywhere in a chain at any time, and for any length of time. So chains and links
// last as long as the function is loaded, and a link serves only ever the same action.
#pragma once

#include "agent/loader/libraries.h"
#include "agent/patch/slot_patch.h"
#include "agent/wrap/special.h"
#include "agent/wrap/wraps.h"

// Callers share a chain unless some wrap tells them apart; else `version` and `caller` are NULL.
struct chain_key {
	void *original;
	const char *name, *version, *caller;
	bool in_default_namespace;
	bool at_entry; // It is reached from the function's own entry, and `caller` is its library.
};

struct chain {
	struct slot_chain slots;
	struct chain_key key;
	enum special special;
	struct link *links; // All that it has had.
	struct chain *next_in_bucket;
	uint64_t checked; // The generation of wraps for which its links are right.
	uint64_t used;	  // The last in which a slot led to it.
};

struct link {
	struct slot_link slot;
	struct wrap_action action;
	struct chain *chain;
	struct link *sibling;
	void *closure;
	void *_Atomic next;

	// Threads read the rest without a lock, and then check that `serial` has stayed the same.
	_Atomic uint64_t serial; // 0 while it is not in the chain.
	struct wrap *wrap;
	struct tool *_Atomic tool;
	void *_Atomic context;
	void *function_data;
};

// How closely the best of the wraps matches that call. It fills in all of the key but `original`.
enum pattern_match chains_demand(const struct library *caller, const char *name,
				 const char *version, struct chain_key *ret);

// The head of the key's chain, with its links in place. Returns the original if there is no such
// chain and `create` is false, or if there is no room for one, which tools are then told.
void *chains_head(const struct chain_key *key, bool create);

// After the wrap has been added to the list, or taken from it.
void chains_add(struct wrap *wrap);
void chains_remove(const struct wrap *wrap);
// Whether a slot leads to the newest wrap for a function that the word matches.
bool chains_serve(const struct wrap *wrap, const char *word);

// For the functions of a library that has gone.
void chains_forget(uint64_t start, uint64_t end);
// As the hooks are armed: a child drops the links of its parent's tools.
void chains_disown(void);
