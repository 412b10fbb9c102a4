// The order of tools, from what each states in its latt_tool_info.
#pragma once

#include "agent/tools/tools.h"

// The tools by rank. It may also hold some that have finished since, whose state is TOOL_FREE.
// Only the control thread changes it and the ranks, and then holds the loader's lock and ours.
struct order {
	size_t count;
	struct tool *tools[MAX_TOOLS];
};

#define FOR_EACH_TOOL_IN_ORDER(tool)                          \
	for (struct tool **at_ = agent->order.tools, *(tool); \
	     at_ < agent->order.tools + agent->order.count && ((tool) = *at_); at_++)

// Gives a tool that is about to be added its rank. Tools whose latt_tool_init() has begun keep
// their order among themselves. Returns false if it has failed the request.
bool order_admit(struct tool *newcomer);
