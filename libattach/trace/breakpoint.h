// A hardware breakpoint that dies with us. It is a perf event of ours, which raises a signal that
// the thread ignores; one set through ptrace would outlive us and kill the thread with SIGTRAP.
#pragma once

#include "libattach/trace/tracee.h"

struct breakpoint {
	int fd; // -1 if there is none.
	int signal;
};

// Returns false if perf events are forbidden, or the thread catches or blocks every signal that we
// could use. The first one can take many milliseconds, so make it before the thread is stopped.
bool breakpoint_init(struct breakpoint *breakpoint, const struct latt_process *process, pid_t tid);
void breakpoint_deinit(struct breakpoint *breakpoint);

// Lets the thread, stopped or not, run to `address`, passing on its signals. Returns false if it
// did not get there in time; it may then be running.
bool breakpoint_run_to(const struct breakpoint *breakpoint, struct tracee *tracee, uint64_t address,
		       int64_t timeout_ns);
