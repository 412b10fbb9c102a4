// The broker's own finding that the watcher could trace a process. It reads what the kernel says
// of the process in /proc, and nothing of its memory or files.
#pragma once

#include "bpf/watch.h"
#include "libattach/process/process.h"

struct checked {
	struct latt_process process; // Pinned, but with no way to its memory.
	pid_t parent;
	struct watch_grant grant; // Its credentials, as they were both before and after the check.
};

// `capabilities` are the watcher's. Returns 0, or EACCES, or EAGAIN if the process has exited or
// changed meanwhile. It must be deinitialised even so.
int checked_init(struct checked *checked, pid_t pid, uint64_t capabilities);
void checked_deinit(struct checked *checked);
