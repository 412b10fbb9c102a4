// Giving tools a runtime's API tables. Each tool gets copies of its own, whose entries lead on down
// the chain from its place in it. What it has changed in them then becomes its wrappers. So it can
// treat them as it would the runtime's own, and still leave in any order.
#pragma once

#include "agent/tools/tools.h"

struct runtime;

struct tables_request {
	unsigned mask;
	latt_tables_callback *callback;
	void *context;
};

int tool_tables_request(struct latt_tool *handle, unsigned mask, latt_tables_callback *callback,
			void *context);

// On the control thread, with no lock. Calls the tools that have yet to get this runtime's.
void tool_tables_serve(struct runtime *runtime);
// With the loader's lock.
void tool_tables_undo(const struct tool *tool);

// latt_tool_init() and latt_tool_fini() for a library that was written for HSA_TOOLS_LIB.
int tool_tables_start_onload(struct latt_tool *handle);
void tool_tables_finish_onload(struct latt_tool *handle);
