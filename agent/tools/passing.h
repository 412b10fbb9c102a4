// Getting to tools the events that pass by in great numbers and have no replay, such as a GPU's
// calls and dispatches. Unlike dispatch.h, this takes no lock and makes no system call.
//
// Events that belong together share an id. A tool gets those whose id is newer than its start, and
// so never an end without its beginning.
#pragma once

#include "agent/tools/tools.h"

struct passing {
	_Atomic uint32_t listeners[SCHEMA_KIND_LIMIT]; // A bit for the place of each tool.
	// Apart from the tools, since a late thread may still count itself in a place that is
	// reused.
	struct passing_place {
		_Alignas(64) _Atomic size_t calls;
		_Atomic uint64_t first_id;
		_Atomic uint64_t first_live_id; // The first since its replay.
	} places[MAX_TOOLS];
};

void passing_publish(const struct latt_event *event);

// With the agent's lock: just after the tool's first replay is queued, at each later subscription,
// and as it is freed.
void passing_admit(const struct tool *tool);
void passing_update(const struct tool *tool);
// Once that replay has reached the client.
void passing_go_live(const struct tool *tool);
bool passing_is_drained(const struct tool *tool);
