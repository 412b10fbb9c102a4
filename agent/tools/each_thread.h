// latt_on_each_thread(): a tool's callback, once on every thread. A new thread runs it as it
// starts. One that was there before runs it when the engine borrows it, or as it ends. Each thread
// has a bit for each tool, which is set once: by the thread, or by the report that it was missed.
#pragma once

#include "agent/tools/tools.h"

struct each_thread {
	_Atomic uint32_t tools; // A bit for the place of each tool that has asked.
	int64_t due_ns;		// When those not reached are reported; 0 once that is past.
	struct thread_roll *roll;
	size_t roll_size;
};

int each_thread_request(struct latt_tool *handle, latt_callback *callback, void *context);

// With the agent's lock, as a tool's replay is taken.
void each_thread_begin(struct tool *tool);
// Likewise, after that: puts in OP_START's reply which threads the engine is to borrow.
void each_thread_call_roll(void);

// With the agent's lock: whether the calling thread has a callback yet to run.
bool each_thread_is_due(void);

// The rest are called without the lock.

// Runs the callbacks that the calling thread has yet to.
void each_thread_serve(void);
// The same, from arch_borrowed_thread_entry().
void on_borrowed_thread(void);

// Only the control thread calls these.

// Carries out OP_THREADS_TRIED.
void each_thread_take_excuses(void);
// Reports the threads that nobody is trying to reach any more.
void each_thread_report_missed(void);
