// Standing for several OMPT tools before a runtime that takes one. It lasts as long as the runtime,
// and so uses nothing of the agent's state.
#pragma once

#include "agent/runtimes/ompt/slots.h"

typedef void *ompt_lookup(const char *name);

// ompt_start_tool_result_t
struct ompt_tool {
	int (*initialise)(ompt_lookup *lookup, int device, ompt_data *data);
	void (*finalise)(ompt_data *data);
	ompt_data data;
};

// Only once. They get each callback in this order, and are finalised in the reverse. Returns NULL
// if there is no memory.
struct ompt_tool *ompt_multiplex(struct ompt_tool *const *tools, size_t count);
