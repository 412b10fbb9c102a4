// Making a stopped thread run a little code of ours, and putting it back.
//
// Before anything changes, the thread's whole state goes in a signal frame below its red zone, and
// whatever we then have it run ends by returning through that frame. So it needs us for nothing.
// While we live we stop it just short of that and restore it ourselves, which is more exact: the
// kernel then resumes an interrupted sleep with the time that was left.
#pragma once

#include "libattach/inject/entry_points.h"
#include "libattach/trace/tracee.h"

struct borrow {
	struct tracee *tracee;
	const struct gadgets *gadgets;
	int64_t timeout_ns;
	struct registers registers;
	struct vector_state vectors;
	uint64_t signal_mask;
	uint64_t frame;
	uint64_t own_mutex; // The one behind the latest BORROW_DEADLOCKED.
	bool has_slept;	    // The kernel then no longer knows how to resume its own timed wait.
};

// Writes the frame, at `stack_low` or above. Returns false, having changed nothing, if it does not
// fit or the thread has gone. The thread must be at STOP_TRAP or STOP_SIGNAL, with no signal due.
bool borrow_begin(struct borrow *borrow, struct tracee *tracee,
		  const struct entry_points *entry_points, uint64_t stack_low, int64_t timeout_ns);

enum borrow_outcome {
	BORROW_DONE,
	BORROW_FAULTED,	   // Cut short where it raised `fault`.
	BORROW_DEADLOCKED, // Cut short where it was about to wait for a mutex that it holds.
	BORROW_LATE,	   // It is still running, and will put itself back.
	BORROW_GONE,
};

struct borrow_result {
	enum borrow_outcome outcome;
	long value; // The system call's: -errno on failure.
	int fault;
};

struct borrow_result borrow_system_call(struct borrow *borrow, const struct system_call *call);
struct borrow_result borrow_run_stub(struct borrow *borrow, uint64_t entry);

// Must follow each borrow_begin() that succeeded.
void borrow_end(struct borrow *borrow);
