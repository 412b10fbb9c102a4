// SDT probe points: who listens to which. Apart from the tools' own calls, this needs the loader's
// lock.
#pragma once

#include "agent/loader/libraries.h"
#include "agent/tools/tools.h"

#define MAX_LISTENERS 64 // A bit for each.

struct listener {
	const char *probes, *libraries; // Patterns.

	// Threads read the rest without a lock, and then check that `serial` has stayed the same.
	_Atomic uint64_t serial; // 0 if this place is free.
	struct tool *_Atomic tool;
	latt_probe_hook *_Atomic hook;
	void *_Atomic context;
};

struct probes {
	uint64_t in_use;
	struct listener listeners[MAX_LISTENERS];
};

int probes_listen(struct latt_tool *handle, const char *probes, const char *libraries,
		  latt_probe_hook *hook, void *context, unsigned flags);
int probes_stop_listening(struct latt_tool *handle, const char *probes);

// For a library that has just been relocated.
void probes_offer(const struct library *library);
void probes_undo(const struct tool *tool);
