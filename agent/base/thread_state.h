// What the agent keeps for each thread. It needs no pthread key, of which the program may count on
// having the first or the last, and no TLS: static TLS may be used up, and dynamic TLS allocates.
//
// States are never unmapped. That of a thread which has gone is taken by a later one. Everything
// here is async-signal-safe.
#pragma once

#include "agent/agent.h"
#include "agent/gpu/calls.h"
#include "agent/runtimes/spans.h"
#include "agent/tools/tools.h"
#include "agent/unwind/stack_window.h"
#include "arch/agent.h"

#define MAX_OPEN_CALLS 128
#define MAX_THREAD_STATES 131072
#define THREAD_STATES_PER_CHUNK 16

// A spare word of the thread's descriptor holds this mark and the state's index.
#define THREAD_STATE_MARK 0x6c61747400000000ULL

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
	_Atomic bool ours;	   // See thread_state_set_ours().
	size_t depth;
	struct quick_clock clock; // For hooks.
	struct own_stack stack;
	uint32_t instances[MAX_TOOLS]; // Which run of a tool each part of `data` is for.
	_Alignas(64) char data[MAX_TOOLS][LATT_THREAD_DATA_SIZE];
	struct gpu_thread gpu;
	struct open_call calls[MAX_OPEN_CALLS];
	struct spans spans;
};

// These four are only for the two below, which every traced call runs.
extern struct thread_state *_Atomic thread_state_chunks[] __attribute__((visibility("hidden")));
struct thread_state *thread_state_adopt(int32_t tid);

static inline volatile uint64_t *thread_state_word(void)
{
	return (volatile uint64_t *)(cpu_pthread_self() + ARCH_THREAD_WORD);
}

static inline struct thread_state *thread_state_at(uint64_t index)
{
	struct thread_state *chunk = index < MAX_THREAD_STATES
					     ? thread_state_chunks[index / THREAD_STATES_PER_CHUNK]
					     : NULL;
	return chunk ? chunk + index % THREAD_STATES_PER_CHUNK : NULL;
}

// The calling thread's if it has one, also in a child.
static inline struct thread_state *thread_state_peek(void)
{
	struct thread_state *state = thread_state_at(*thread_state_word() - THREAD_STATE_MARK);
	return state && state->pthread == cpu_pthread_self() ? state : NULL;
}

// The same, but it makes one; NULL if there is no memory. The agent must have been armed.
static inline struct thread_state *thread_state_get(void)
{
	struct thread_state *state = thread_state_peek();
	int32_t tid = *(const int32_t *)(cpu_pthread_self() + agent->setup.layout.pthread_tid);
	return state && state->tid == tid ? state : thread_state_adopt(tid);
}

// A new thread calls this: its descriptor may be an earlier thread's, and even its id.
void thread_state_disown(void);

// Around the agent's own calls into libc on a thread of the program, so that what libc does for us
// is not put down to the program: it gets no hook, and has an empty stack.
void thread_state_set_ours(bool ours);

void *thread_state_data(struct latt_tool *handle);
int64_t thread_state_now_ns(void);

// Whether any thread is in one of the tool's hooks.
bool thread_states_use(const struct tool *tool);
