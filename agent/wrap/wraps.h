// The wraps: who wants to come between which calls and their functions, and how. Apart from the
// tools' own calls, this needs the loader's lock.
#pragma once

#include "agent/base/pattern.h"
#include "agent/tools/tools.h"
#include "arch/agent.h"

// The agent's own step before a call. It may change the frame, and returns where the call goes on.
// It leaves no frame on the stack, and the function sees its real caller.
typedef void *wrap_step(struct call_frame *frame, void *next);

// One of the three groups is set.
struct wrap_action {
	void *wrapper;
	void *_Atomic *next;

	latt_call_hook *enter, *leave;

	wrap_step *step;
};

struct wrap {
	const char *functions, *libraries; // Patterns.
	struct wrap_action action;
	bool default_namespace_only;
	bool at_entries;
	uint64_t start, end; // Unless both are 0, it is only for the functions between them.
	struct tool *tool;   // NULL for the agent's own, which come after every tool's.
	void *context;
	const char *other_than; // A pattern for callers to leave out of `libraries`, or NULL.

	struct wrap *older;
	struct link *direct_link; // For chains.c.
};

struct wraps {
	struct wrap *newest;
	struct pattern_sieve sieve; // Of all of them. It may be read without the lock.
};

// The caller keeps `wrap` for good, and sets its first group of members. Adding it again does
// nothing. It stays until the hooks are disarmed.
void wraps_add_own(struct wrap *wrap);
void wraps_remove_own(struct wrap *wrap);
// For many at once, which share a context: one slots_wrap() then puts them all into effect.
void wraps_enlist_own(struct wrap *wrap);
void wraps_remove_own_of(const void *context);
// For a tool, in the agent's name. `wanted` is copied. `flags` are those of latt_wrap().
int wraps_add(struct tool *tool, const struct wrap *wanted, unsigned flags);

int wraps_wrap(struct latt_tool *handle, const char *functions, const char *libraries,
	       void *wrapper, void *next, unsigned flags);
int wraps_hook(struct latt_tool *handle, const char *functions, const char *libraries,
	       latt_call_hook *enter, latt_call_hook *leave, void *context, unsigned flags);
int wraps_unwrap(struct latt_tool *handle, const char *functions);

void wraps_undo(const struct tool *tool);
void wraps_remove_all(void);
