// Further libraries of a tool, which it has loaded when it needs them. Only the control thread
// calls these, without the agent's lock.
#pragma once

#include <lateattach/tool.h>

#define MAX_COMPONENTS 16

struct components {
	size_t count;
	struct component {
		uint64_t library; // Its link map.
		bool failed;
		void (*fini)(struct latt_tool *tool);
	} each[MAX_COMPONENTS];
};

// A latt_deferred. A failure goes to the tool's client.
void component_start(struct latt_tool *handle, void *path);
// The last to start finishes first.
void components_finish(struct components *components, struct latt_tool *handle);
