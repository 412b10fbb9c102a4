// What a process's cgroups do to it, in version 1 or 2: limit its memory, or freeze it.
#pragma once

#include <limits.h>

#include "libattach/base/error.h"

struct cgroup_memory {
	// Of its own cgroup and those above it that we see, the one with the lowest limit. With no
	// limit, the nearest that counts memory.
	char path[PATH_MAX];
	int64_t limit; // In bytes; INT64_MAX for none.
	int64_t usage;
};

// `directory` is the process's in /proc. Returns NULL, or why the limit is unknown.
const char *cgroup_read_memory(int directory, struct cgroup_memory *ret);

// Fails, with the remedy, if it is frozen.
struct latt_error *cgroup_check_thawed(int directory, pid_t pid);
