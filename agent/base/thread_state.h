// What the agent keeps for each thread. It needs no pthread key, of which the program may count on
// having the first or the last, and no TLS: static TLS may be used up, and dynamic TLS allocates.
//
// States are never unmapped. That of a thread which has gone is taken by a later one. Everything
// here is async-signal-safe.
#pragma once

#include "agent/gpu/calls.h"
#include "agent/tools/tools.h"
#include "agent/unwind/stack_window.h"

#define MAX_OPEN_CALLS 128

// A call whose return we wait for.
struct open_call {
	void **return_slot;
	struct link *link;
	uint64_t serial; // The link's, at the time.
	struct latt_call call;
};

struct thread_state {
	_Atomic int32_t tid;
	uint64_t pthread;
	void *_Atomic busy_at;	   // An address on its stack, while it is in our handlers.
	struct tool *_Atomic tool; // Whose hook it is in.
	size_t depth;
	struct quick_clock clock; // For hooks.
	struct own_stack stack;
	uint32_t instances[MAX_TOOLS]; // Which run of a tool each part of `data` is for.
	_Alignas(64) char data[MAX_TOOLS][LATT_THREAD_DATA_SIZE];
	struct gpu_thread gpu;
	struct open_call calls[MAX_OPEN_CALLS];
};

// The calling thread's; NULL if there is no memory. The agent must have been armed.
struct thread_state *thread_state_get(void);
// The same if it has one, also in a child. It makes none.
struct thread_state *thread_state_peek(void);
// A new thread calls this: its descriptor may be an earlier thread's, and even its id.
void thread_state_disown(void);

void *thread_state_data(struct latt_tool *handle);
int64_t thread_state_now_ns(void);

// Whether any thread is in one of the tool's hooks.
bool thread_states_use(const struct tool *tool);
