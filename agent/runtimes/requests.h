// What tools ask about runtimes: the functions behind <lateattach/tool_runtime.h>.
#pragma once

#include <lateattach/tool.h>

struct tool;

#define MAX_RUNTIME_WAITS 16

// A function that waits for a runtime.
struct runtime_wait {
	latt_deferred *function; // NULL if this place is free.
	void *context;
	char name[32];
	enum latt_runtime_state state;
	bool due;
};

int request_runtime_state(struct latt_tool *handle, const char *name);
int request_runtime_when(struct latt_tool *handle, const char *name, enum latt_runtime_state state,
			 latt_deferred *function, void *context);
int request_runtime_load(struct latt_tool *handle, const char *name, enum latt_runtime_state state,
			 const char *path);
int request_runtime_initialise(struct latt_tool *handle, const char *name);

// With the agent's lock. Has the control thread run what now need wait no longer.
void requests_release_due(void);
// With it too.
void requests_discard(struct tool *tool);
// Without it. Gives the control thread a while to run those.
void requests_await_due(void);
