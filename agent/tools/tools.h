// The life of a tool: added, started, stopped, finished.
#pragma once

#include <lateattach/tool.h>

#include "agent/runtimes/requests.h"
#include "agent/tools/components.h"
#include "agent/tools/options.h"
#include "agent/tools/ticks.h"
#include "proto/descriptor.h"
#include "proto/schema.h"

#define TOOL_EXIT_SYMBOL "latt_tool_fini"
#define MAX_SUBSCRIPTIONS 64
#define TOOL_MESSAGE_SIZE 1024

enum tool_state {
	TOOL_FREE,
	TOOL_ADDED, // It may subscribe, but gets nothing yet.
	TOOL_RUNNING,
	TOOL_STOPPING,	// It gets no new events, and its callbacks are draining.
	TOOL_FINISHING, // latt_tool_fini() is running.
};

struct subscription {
	latt_callback *callback;
	void *context;
};

#define OPERATION_GROUPS 3

struct operation_hooks {
	latt_operation_hook *before, *after;
	void *context;
};

struct queue {
	struct queued *first, *last;
};

struct tool {
	_Atomic enum tool_state state;
	struct latt_tool *handle;
	struct attachment *attachment;
	uint64_t library; // Its link map.
	struct latt_tool_info info;
	int rank;	// Lower runs first. It is steady under the loader's lock, and under ours.
	bool settled;	// It no longer changes its order with other settled tools.
	bool has_bound; // Weak references of the program's lead to it, by our doing.
	_Atomic bool stays_for_destructors;
	int64_t started_ns, stopped_ns;
	int (*init)(struct latt_tool *tool);
	void (*fini)(struct latt_tool *tool);

	size_t subscription_count;
	struct subscription subscriptions[MAX_SUBSCRIPTIONS];
	// For each kind, a bit for each subscription.
	_Atomic uint64_t subscribers[SCHEMA_KIND_LIMIT];
	struct subscription on_each_thread;
	struct queue events;
	struct queue deferred;
	_Atomic bool queueing; // New events go behind those in `events`.
	uint64_t lost;	       // Events that it has not been told that it lost.
	_Atomic size_t calls;  // Threads that are in its callbacks.

	// Under the loader's lock.
	_Atomic bool uses_loader; // It has made changes there, or is called with that lock alone.
	latt_binding_hook *_Atomic binding_hook;
	void *binding_context;
	unsigned operation_groups;
	struct operation_hooks operation_hooks[OPERATION_GROUPS];

	struct tick tick;
	struct options options;
	struct runtime_wait runtime_waits[MAX_RUNTIME_WAITS];
	struct components components;
};

// NULL once the tool has finished, and in a child.
struct tool *tool_of_handle(const struct latt_tool *handle);
// Whether it may still ask for things. Accepts NULL.
bool tool_is_live(const struct tool *tool);
// Returns such a tool with the agent's lock held, or NULL without it.
struct tool *tool_lock_if_live(const struct latt_tool *handle);
const char *tool_name(const struct tool *tool);
// Greater for a tool that was added later.
uint32_t tool_instance(const struct tool *tool);

// Only the control thread calls these, without the agent's lock.

// Returns false if the library was built for a newer interface.
bool tools_read_info(uint64_t library, struct latt_tool_info *ret);

// Carries out OP_ADD_TOOL, or fails the request.
void tools_add(struct attachment *attachment);
// Calls latt_tool_init() of the tools that have been added, in order. Returns false if it has
// failed the request.
bool tools_init(void);
// Starts those tools, answers the request, and gives them their replay.
void tools_start(struct attachment *attachment);

// Stops the tools that have a bit in `places`.
void tools_stop(uint64_t places);
// The places of the tools that are not free, narrowed by each argument that is not NULL.
uint64_t tools_select(const struct attachment *attachment, const char *name);
uint64_t tools_in_state(enum tool_state state);

// Finishes the stopped tools whose callbacks have drained, the last in order first.
void tools_reap(void);
