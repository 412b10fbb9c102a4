// Noticing that the program which we are attached to has exited, or has run another.
#pragma once

#include "libattach/process/process.h"

struct fate {
	const struct latt_process *process;
	int memory; // Bound to the program that we attached to.
	uint64_t address;
	char *exe;
};

// It must be deinitialised even if this fails.
struct latt_error *fate_init(struct fate *fate, const struct latt_process *process);
void fate_deinit(struct fate *fate);

// Returns false while the program is there. Else it gives the event, valid as long as `fate`.
bool fate_read(struct fate *fate, struct latt_event *ret);

// For a process that has exited.
struct latt_event fate_read_exit(const struct latt_process *process);
// `status` is as wait() has it, or NULL if unknown.
struct latt_event fate_exit_event(int64_t time_ns, const int *status);

// A descriptor that is readable once the thread has exited; -1 before Linux 6.9.
int fate_watch_thread(pid_t tid);
