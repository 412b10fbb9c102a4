// Threads under ptrace, for a moment. At every instant the kernel's own clean-up, should we die,
// leaves each as it should be.
#pragma once

#include <signal.h>

#include "arch/engine.h"
#include "libattach/process/process.h"

enum stop {
	STOP_NOT_YET, // It is running, or the wait ran out.
	STOP_GONE,
	STOP_TRAP,	  // By our interrupt.
	STOP_JOB_CONTROL, // The process is being suspended.
	STOP_SIGNAL,	  // Just before `signal` is delivered.
	STOP_SYSTEM_CALL,
	STOP_EXEC, // Only for who has asked with PTRACE_O_TRACEEXEC.
};

struct tracee {
	struct latt_process *process;
	pid_t tid;
	enum stop stop;
	int signal;		    // To be delivered when it goes on, or 0.
	struct registers registers; // At the last stop, unless that was STOP_SYSTEM_CALL.
	bool borrowed;		    // When it runs, it is not its own code.
	bool released;
	int64_t held_since_ns;
	int64_t longest_hold_ns;
};

typedef struct latt_error *tracee_work(struct tracee *tracee, void *context);

// Seizes the thread, without stopping it, runs `work`, and lets go. It is no error if the thread
// has gone: `work` then does not run. `hold_ns` is raised to the longest that the thread was held.
struct latt_error *tracee_run(struct latt_process *process, pid_t tid, tracee_work *work,
			      void *context, int64_t *hold_ns);

// The same for up to `capacity` threads, which `work` seizes as it goes.
struct tracer;
typedef struct latt_error *tracer_work(struct tracer *tracer, void *context);
struct latt_error *tracer_run(struct latt_process *process, size_t capacity, tracer_work *work,
			      void *context, int64_t *hold_ns);
// Gives NULL if the thread has gone, or is not to be had just now.
struct latt_error *tracer_seize(struct tracer *tracer, pid_t tid, struct tracee **ret);
// Lets a stopped thread go ahead of the others, with its signal if it has one.
void tracee_release(struct tracee *tracee);

// These are for `work`, and return the new `stop`.

enum stop tracee_wait(struct tracee *tracee, int64_t timeout_ns);
// Stops the thread, passing on the signals that come first. If it is stopped, it goes on until it
// would next return to user code.
enum stop tracee_interrupt(struct tracee *tracee, int64_t timeout_ns);

// Does not wait. A signal may stop it first.
void tracee_ask_to_stop(const struct tracee *tracee);
bool tracee_is_stopped(const struct tracee *tracee);

void tracee_continue(struct tracee *tracee);
void tracee_continue_to_system_call(struct tracee *tracee);

// Writes to pages that the process itself may only execute. The thread must be stopped, and
// `address` aligned to a word; the rest of the last word becomes zero.
struct latt_error *tracee_write_code(const struct tracee *tracee, uint64_t address,
				     const void *data, size_t size);

bool tracee_signal_info(const struct tracee *tracee, siginfo_t *ret);
