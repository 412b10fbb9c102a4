// What of ours is in a process, found by reading alone.
#pragma once

#include "libattach/loader/loader.h"
#include "proto/descriptor.h"

struct presence {
	const struct library *agent; // NULL if none was ever loaded.
	uint64_t entry;		     // Its AGENT_ENTRY_SYMBOL.
	uint64_t state;		     // Its struct agent_state; 0 until it has run.
	pid_t control_tid;	     // In the target's numbering; 0 if it has no thread now.
	struct published_tool tools[MAX_TOOLS]; // Each name ends in a NUL.
};

// Fails only for an agent that speaks a protocol which we do not.
struct latt_error *presence_read(const struct loader *loader, struct presence *ret);

// Reads `state`, `control_tid` and `tools` again. Returns false if they have become unreadable.
bool presence_refresh(const struct loader *loader, struct presence *presence);
