// Whether a target's seccomp filters let it make the calls that we would have it make. Filters
// belong to threads, and ours inherits those of the thread that starts it.
#pragma once

#include "libattach/loader/loader.h"
#include "libattach/seccomp/filter.h"
#include "libattach/trace/tracee.h"

struct seccomp_check {
	struct latt_process *process;
	unsigned int needs; // NEED_* bits.
	bool assume_ok;	    // For a filter that cannot be judged.
	int64_t *hold_ns;

	bool own_status_read;
	bool can_read_filters;
	int64_t own_filter_count;
	enum filter_outcome *trial; // NULL until it has been run.
};

// `hold_ns` is raised to the longest that a check holds a thread.
void seccomp_check_init(struct seccomp_check *check, const struct loader *loader, bool for_tools,
			bool assume_ok, int64_t *hold_ns);
void seccomp_check_deinit(struct seccomp_check *check);

// For a thread that we may borrow. Filters can be read only from a stopped one, so with `stopped`
// NULL this fails only where a stop would not help.
struct latt_error *seccomp_check_thread(struct seccomp_check *check, pid_t tid,
					const struct tracee *stopped);

// Whether there is a thread that we may borrow. It stops one if a filter has to be read.
struct latt_error *seccomp_check_any_thread(struct seccomp_check *check);

// For a thread of ours that is there already.
struct latt_error *seccomp_check_our_thread(struct seccomp_check *check, pid_t tid);

// For what the agent's hooks do on each thread of the program.
struct latt_error *seccomp_check_hooks(struct seccomp_check *check);

// Whether we know that the thread may call restart_syscall. Filters are read if we have it
// `stopped`. Those that we are under ourselves are taken to allow it, since they allow ptrace.
bool seccomp_lets_resume(const struct latt_process *process, pid_t tid, bool stopped);
