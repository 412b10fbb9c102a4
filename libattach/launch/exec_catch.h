// Tracing one thread through its exec, just long enough to give the new program a gate.
#pragma once

#include "libattach/core/gate.h"
#include "libattach/process/process.h"

struct exec_catch {
	pid_t tid;
	struct latt_opts opts;
	struct gate gate; // Only who holds it, and for how long.

	// Lets the thread, which has been waiting, make its call.
	void (*begin)(void *context);
	// Whether that call has failed, or is no longer to be waited for.
	bool (*has_failed)(void *context);
	// May be NULL. For a program that gets no gate, before it has run an instruction.
	void (*on_refusal)(void *context);
	void *context;

	bool begun, ran; // How far the exec came, also on error.
	char *exe;	 // If it ran: the new program, to be freed.
};

// On success with `ran` set, the program is on its way to the gate, and `process` knows it.
struct latt_error *exec_catch(struct latt_process *process, struct exec_catch *request);
