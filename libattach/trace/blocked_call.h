// What a stop would do to the system call that a thread is blocked in.
#pragma once

#include <sys/syscall.h>

#include "arch/engine.h"
#include "libattach/process/process.h"

// Our headers may predate these. Their numbers are the same on every CPU.
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif
#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

// From the thread that we would most like to stop to the one that we never do.
enum stop_cost {
	COST_NONE,	// The kernel resumes the call exactly.
	COST_INPUT,	// Likewise, unless its socket or terminal has a timeout or a least size.
	COST_RUNNING,	// It is in no call, but may enter any as we stop it.
	COST_REWRITTEN, // The call may fail with EINTR, which we turn into a restart.
	COST_STRETCHED, // Likewise, and its timeout begins again.
	COST_HARM,	// It could return early, with less than it would; or we do not know it.
};

enum stop_cost blocked_call_cost(const struct system_call *call);

// Whether this failure of the call can be a stop's doing, and means that nothing was done.
bool blocked_call_can_restart(long number, long result);

// Whether the thread would go on with it after a stop by calling restart_syscall.
bool blocked_call_resumes(const struct system_call *call);

// Whether /proc may show another signal mask during the call than the thread has after it.
bool blocked_call_swaps_mask(const struct system_call *call);

bool blocked_call_opens(long number);

// Whether this is a wait that a program makes for its own ends, or plain input or output.
bool blocked_call_is_known(long number);

// What a thread is doing, seen without stopping it.
struct activity {
	enum stop_cost cost;
	bool blocked; // The rest is known only then.
	struct system_call call;
	uint64_t sp, pc;
};

// Returns false, with errno set, if the thread has gone or we may not look.
bool activity_read(const struct latt_process *process, pid_t tid, struct activity *ret);
