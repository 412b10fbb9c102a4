// The agent's state, and the one lock over it.
#pragma once

#include "agent/base/arena.h"
#include "agent/gpu/gpu.h"
#include "agent/probes/probes.h"
#include "agent/runtimes/runtimes.h"
#include "agent/tools/attachments.h"
#include "agent/tools/each_thread.h"
#include "agent/tools/order.h"
#include "agent/tools/passing.h"
#include "agent/tools/tools.h"
#include "agent/wrap/slots.h"
#include "agent/wrap/wraps.h"
#include "cpu.h"
#include "libattach/core/courier.h"
#include "libattach/core/merge.h"
#include "libattach/core/tls.h"

// For key_hook.c. Each sweep begins a new epoch.
struct key_state {
	uint64_t known[GLIBC_KEYS];   // How far the registry has followed glibc's sequence numbers.
	uint64_t put_off[GLIBC_KEYS]; // What a sweep saw while wrapped calls were making keys.
	uint64_t epoch, epoch_of_cut;
	size_t makers, earlier_makers; // Such calls that began in this epoch, and before it.
};

// For unwind/rules.c.
struct unwinding {
	_Atomic uint32_t readers;  // Threads that are reading unwind tables.
	_Atomic uint32_t unloader; // The thread that is unmapping libraries, or 0.
	_Atomic bool has_waiters;
};

// The kernel zeroes all of this in a child, however that was made. So a child finds the lock free,
// the hooks inert and no tool running, and is ready to be attached afresh.
struct agent {
	struct agent_state published;
	_Atomic uint32_t running; // A thread is in latt_agent_main().
	struct courier courier;
	uint64_t control_thread; // Its pthread handle.
	int pid;
	struct agent_setup setup;
	bool uncounted;
	bool patched; // Only the control thread looks at this.

	_Atomic uint32_t lock;
	uint64_t signal_mask; // The lock holder's own.
	_Atomic bool armed;   // Hooks act only while this is set.
	_Atomic bool exiting;
	_Atomic bool destructed; // Its last library has been.
	_Atomic enum latt_phase phase;
	_Atomic bool has_work; // For the control thread.
	struct arena arena;    // For the registry.
	struct arena queue_arena;
	struct registry registry;
	struct queue due;	      // Live events that the lock's holder has yet to deliver.
	struct queued *_Atomic spent; // Those that were delivered, for the next holder to release.
	size_t queued_bytes;	      // In all queues.
	struct tool tools[MAX_TOOLS];
	struct order order;
	struct runtimes runtimes;
	struct gpu gpu;
	struct passing passing;
	struct probes probes;
	struct each_thread each_thread;
	struct attachment attachments[MAX_ATTACHMENTS];
	const struct attachment *follower; // The one that follows forks and execs, or NULL.

	// Under the loader's lock.
	struct wraps wraps;
	struct lazy_slots lazy_slots;
	struct binding_change *binding_changes;
	struct redirection *redirections;
	size_t unprepared_count; // Of libraries.
	bool has_unresolved;	 // Some library does.
	bool follows_destructors;
	int64_t errno_offset; // From a thread's descriptor.

	char *init_message; // Where latt_log() leaves a copy while latt_tool_init() runs.

	const char *replay_gap; // Why replays are incomplete, or NULL.
	struct key_state keys;
	struct unwinding unwinding;
};

// Set before any hook is armed, and never changed.
extern struct agent *agent;

// Sets of tools have a bit for each one's place.
static inline size_t tool_place(const struct tool *tool)
{
	return (size_t)(tool - agent->tools);
}

// The calling thread's errno, with no call that a tool could wrap. The agent must have been armed.
static inline int *agent_errno(void)
{
	return (int *)(cpu_pthread_self() + agent->errno_offset);
}

// Signals are blocked while the lock is held: a handler could need it too, never return, or park
// the thread for a garbage collector. It is never held while a tool's code runs.
void agent_lock(void);
void agent_unlock(void);

// Takes the lock and returns true, or returns false without it if the hooks are to do nothing.
bool agent_lock_if_armed(void);

void agent_wake_control_thread(void);
bool agent_on_control_thread(void);
// Whether the kernel has such a thread in this process.
bool agent_has_thread(int64_t tid);

// glibc ends the process when its count of threads reaches zero. The control thread leaves that
// count while it serves, so the program's last thread ends the process as it would without us.
// Returns false if ours is the last thread already: its exit must then end the process.
bool agent_stop_counting_as_thread(void);
void agent_count_as_thread_again(void);
