// Following GPU runtimes, while some tool wants that. Each has an adapter in runtimes/ whose
// `gpu` member is the struct below, and which reports through objects.h, calls.h and work.h.
#pragma once

#include "agent/base/arena.h"
#include "agent/base/quick_clock.h"
#include "agent/gpu/tool_tables.h"
#include "agent/runtimes/adapter.h"
#include "agent/tools/tools.h"

enum gpu_replay {
	GPU_REPLAY_NONE, // The runtime has no such objects of its own.
	GPU_REPLAY_COMPLETE,
	GPU_REPLAY_ADOPTED, // An old object is reported when the program next uses it.
	GPU_REPLAY_UNAVAILABLE,
};

// Only the control thread calls these.
struct gpu_adapter {
	enum gpu_replay agents, queues, code_objects, allocations;
	bool restarts; // It is stopped and started again whenever the runtime starts or ends.

	// Puts in its wrappers, with the loader's lock. Returns NULL, or for the user why it
	// cannot. After a refusal it is tried again if the runtime's state changes.
	const char *(*start)(struct runtime *runtime);
	// Undoes that. It has that lock too. If not `mapped`, the library has been unloaded.
	// Threads may stay in its wrappers for any time. Its API is closed and its objects are
	// removed for it.
	void (*stop)(struct runtime *runtime, bool mapped);

	// For what must not be done with the loader's lock, since the runtime may load libraries
	// while it holds its own. `join` follows `start`, and may refuse like it. `leave` precedes
	// `stop`. Either may be NULL, and is also called when it has nothing left to do.
	const char *(*join)(struct runtime *runtime);
	void (*leave)(struct runtime *runtime);

	// These three, and `stop`, may be NULL. They run with no lock, and only while the runtime
	// is initialised.

	// Adds the objects that its wrappers have not seen. It runs before each replay, and again
	// soon after, for calls that were under way when the wrappers went in.
	void (*survey)(struct runtime *runtime);
	// Reports the work that has ended. Returns true to be called again, within 100 ms.
	bool (*poll)(struct runtime *runtime);
	// For a runtime that holds reports back: some tools are about to stop, and if `last` no
	// other wants any. Returns how many kernels may have ended unreported.
	size_t (*drain)(struct runtime *runtime, bool last);
};

#define GPU_REPLAY_TEXT_SIZE 512

struct gpu {
	_Atomic bool stale;	// The control thread is to look at the tools and runtimes again.
	_Atomic bool wanted;	// By some tool.
	_Atomic bool polling;	// The control thread will poll without being woken.
	_Atomic unsigned flags; // All that the tools have asked for.
	_Atomic uint32_t refreshes;
	unsigned flags_of[MAX_TOOLS];
	struct tables_request tables[MAX_TOOLS];
	uint64_t epoch;	    // New each time that GPUs come to be wanted.
	int64_t settled_ns; // Until then, runtimes that have not started are looked at again.
	char replay_text[GPU_REPLAY_TEXT_SIZE];

	_Atomic uint32_t arena_lock;
	struct arena arena;
};

// For adapters, on any thread.

// LATT_GPU_* bits.
unsigned gpu_flags(void);
// Has `poll` called soon. It costs little while that is so already.
void gpu_request_poll(void);
// Has `survey` called soon, and `start` after a refusal.
void gpu_request_survey(void);
// For what `replay_end` is to call incomplete. The text must be valid for good.
void gpu_note_gap(const char *reason);
// Tells every tool that an event was lost.
void gpu_note_loss(void);
// Zeroed, or NULL. It stays mapped after a detach. Not async-signal-safe.
void *gpu_allocate(size_t size);
void gpu_release(void *memory, size_t size);

// For the rest of the agent.

// The control thread calls these without a lock. The first returns true if it should run again
// soon.
bool gpu_refresh(void);
void gpu_sweep(void);
// Before the tools in these places stop.
void gpu_drain(uint64_t places);
// With the loader's lock.
void gpu_stop_all(void);
// With that and the agent's.
void gpu_note_unload(struct runtime *runtime);
// With the agent's lock: a tool has subscribed or gone, or a runtime's state has changed.
void gpu_note_change(void);
void gpu_forget_tool(const struct tool *tool);
// With it too. What `replay_end` says of each runtime, or NULL.
const char *gpu_replay_text(void);
// Without it. Gives the control thread a while to catch up with a runtime that has just started.
void gpu_await_refresh(void);

const char *gpu_runtime_name(size_t index);
int gpu_follow(struct latt_tool *handle, unsigned flags);
