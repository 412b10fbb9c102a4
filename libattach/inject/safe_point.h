// Finding a thread that can be borrowed, or a moment for each of several, at the least cost to the
// program.
#pragma once

#include "libattach/inject/hazards.h"
#include "libattach/loader/loader.h"
#include "libattach/seccomp/seccomp.h"
#include "libattach/trace/tracee.h"

#define MAX_NEEDED_MUTEXES 4

// Gets a thread that is stopped at a safe point, with its own stack usable down to `stack_low`. It
// sets `*done_ret`, unless the search is to go on.
typedef struct latt_error *safe_point_user(void *context, struct tracee *tracee, uint64_t stack_low,
					   bool *done_ret);

// Mutexes that the work has turned out to need. A thread is passed over while it holds one.
struct needed_mutexes {
	size_t count;
	uint64_t addresses[MAX_NEEDED_MUTEXES];
};

struct wanted_thread {
	pid_t tid;
	bool done;	    // It has been used, or has gone.
	const char *hazard; // Else what last stood in the way, if anything; it follows "it was".
};

struct safe_point_request {
	struct loader *loader; // Calibrated for threads. Its libraries may be read again.
	struct seccomp_check *seccomp;
	bool has_threads; // Whether it has pthread_create already.
	uint32_t timeout_ms;
	safe_point_user *use;
	void *context;
	const struct needed_mutexes *needed; // May be NULL; `use` may add to them.
	int64_t *hold_ns;		     // Raised to the longest that a thread was held.

	// If there are any, each of these is to be used, and running out of time is no error.
	struct wanted_thread *threads;
	size_t thread_count;
	struct code_range agent; // If the thread will enter the agent.
};

struct latt_error *safe_point_find(const struct safe_point_request *request);
