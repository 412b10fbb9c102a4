// One look at a process's stacks: what its parts share.
//
// There are three ways to a thread's stack, from the gentlest: reading it in place while the thread
// is off the CPU, having the kernel sample it, and stopping it. A capture gets the first that
// works.
#pragma once

#include "libattach/probes/task_iterator.h"
#include "libattach/process/tasks.h"
#include "libattach/trace/blocked_call.h"
#include "libattach/trace/tracee.h"
#include "libattach/unwind/unwind.h"
#include "proto/macros.h"

#define FUTEX_EVIDENCE_WORDS 8

enum progress {
	CAPTURE_MOVING,	 // It ran as we looked. Any frames are just the best so far.
	CAPTURE_PARTIAL, // It is at rest, and its frames end for want of a register.
	CAPTURE_DONE,	 // No more is to be had.
	CAPTURE_GONE,
};

// What we have of one thread.
struct capture {
	pid_t tid;
	enum progress progress;
	struct task_stat stat;
	struct activity activity;
	uint32_t futex[FUTEX_EVIDENCE_WORDS]; // From the word that it waits on, if it does.
	uint64_t run_mark;		      // Not 0 if it was read in place.

	size_t count;
	struct frame *frames;
	enum unwind_end end;
	uint64_t culprit;
	size_t first_guess;
	const char *obstacle; // What keeps us from the rest.

	int64_t wary_until_ns; // Till then a stop might cut a transfer short.
	unsigned int samples;
	bool tried_hard, unsampled, unstoppable;
	bool outgrows_copy; // So it is unwound while it is held.
};

struct survey {
	struct latt_process *process;
	struct latt_stacks_opts opts;
	int64_t deadline_ns; // For waiting on threads.
	struct pool *pool;   // The result's.
	struct latt_stacks *result;

	struct loader loader;
	struct modules modules;
	struct unwinder unwinder;
	size_t count;
	struct capture *captures;
	bool perf_is_forbidden;
	struct known_owner {
		uint32_t inner_tid;
		pid_t tid;
	} owners[256];

	enum {
		ITERATOR_UNTRIED,
		ITERATOR_OWN,
		ITERATOR_BROKERED,
		ITERATOR_MISSING
	} iterator_state;
	struct task_iterator iterator;
	int broker;
	const char *why_no_iterator;
};

// survey.c

PRINTF_LIKE(2) const char *survey_text(struct survey *survey, const char *format, ...);
// Each reason is listed once.
void survey_note_gap(struct survey *survey, const char *part, const char *reason);
// Adds the threads that have no capture yet, which may move the others.
struct latt_error *survey_list_threads(struct survey *survey);
// Takes the unwinder's result as the capture's frames.
void capture_keep(struct survey *survey, struct capture *capture, enum progress progress);
void capture_read_futex(const struct survey *survey, struct capture *capture);
// Unwinds a thread of which we have all registers, from a copy of its stack if `copy` is not NULL.
void capture_from_registers(struct survey *survey, struct capture *capture,
			    const struct registers *registers, const void *copy, size_t size);

// in_place.c

// With `hard`, registers that /proc lacks come from the task iterator, or are inferred.
void capture_in_place(struct survey *survey, struct capture *capture, bool hard);
void in_place_deinit(struct survey *survey);

// sampling.c: each thread that is moving.
void capture_by_sampling(struct survey *survey);

// stopping.c

// What a stop would do to the thread, as we last saw it.
enum stop_cost capture_stop_cost(const struct survey *survey, const struct capture *capture);
// Each thread that needs it, and can bear it.
struct latt_error *capture_by_stopping(struct survey *survey);
// Returns NULL if the thread cannot be had, and notes why if that will not change.
struct tracee *capture_ask_to_stop(struct survey *survey, struct capture *capture,
				   struct tracer *tracer);

// All that is needed of a stopped thread, so that it can go on before it is unwound.
struct thread_copy {
	struct registers registers;
	size_t size;
	char stack[];
};
// Notes what the thread was doing. With `in_place`, or if memory is short, it then unwinds the
// thread, and returns NULL.
struct thread_copy *capture_from_tracee(struct survey *survey, struct capture *capture,
					const struct tracee *tracee, bool in_place);
// Frees the copy, which may be NULL.
void capture_from_copy(struct survey *survey, struct capture *capture, struct thread_copy *copy);

// together.c: all threads at one instant.
struct latt_error *capture_together(struct survey *survey);

// frames.c: names, lines and groups, for `stacks`, one for each capture.
void describe_frames(struct survey *survey, struct latt_stack *stacks, int64_t deadline_ns);

// shortfall.c: why frames may be missing, or NULL.
const char *describe_shortfall(struct survey *survey, const struct capture *capture);

// waits.c

// Returns whether the wait is for `owner` to act, and has no timeout.
bool describe_wait(struct survey *survey, const struct capture *capture, struct latt_stack *stack);
bool capture_waits_on_futex(const struct capture *capture);

// deadlocks.c: `stuck` is what describe_wait() returned for each.
void find_deadlocks(struct survey *survey, const struct latt_stack *stacks, const bool *stuck);
