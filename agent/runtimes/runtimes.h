// Following the runtimes of the process: each loaded copy, its state, and the events of that.
#pragma once

#include "agent/runtimes/adapter.h"

#define MAX_RUNTIMES 64

// Places change only under both the loader's lock and ours, so either keeps them steady.
struct runtimes {
	size_t count; // No place from here on has been used.
	struct runtime each[MAX_RUNTIMES];
	_Atomic bool stale;	  // The control thread is to look at them again.
	_Atomic size_t due_count; // Of all tools' waits.
	uint32_t followed;	  // For following.c: a bit for each adapter.
};

#define FOR_EACH_RUNTIME(runtime)                                       \
	FOR_EACH (runtime, agent->runtimes.each, agent->runtimes.count) \
		if ((runtime)->row)

// Every event of the registry comes here just before tools get it, with the agent's lock.
void runtimes_observe(const struct latt_event *event);

// With the loader's lock and not ours.
void runtimes_after_constructors(uint64_t link_map);

// The control thread calls these, without the agent's lock.

// Reads the states again if they are stale. Returns false if the loader was too busy.
bool runtimes_refresh(void);
// The same, whether or not anything suggests a change.
void runtimes_sweep(void);
// With the loader's lock.
void runtimes_refresh_in_loader(void);
void runtimes_forget(void);
