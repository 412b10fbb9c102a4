// Where uprobes go: on each of the loader's calls of r_brk.
//
// r_brk itself is one instruction, which gdb and the agent need too. A uprobe there hides loads
// from gdb. Worse, gdb saves the probe's trap as the original byte and writes it back when it
// leaves; if the probe has gone by then, the next dlopen kills the process. A call is also cheaper
// to probe, since the kernel emulates it, where it would single-step a return.
#pragma once

#include "libattach/loader/loader.h"

#define MAX_SITES 32

struct sites {
	int fd; // The very file that is mapped.
	size_t count;
	uint64_t offsets[MAX_SITES];   // In that file.
	uint64_t distances[MAX_SITES]; // To r_brk.
};

// It must be deinitialised even if these fail.
struct latt_error *sites_init(struct sites *sites, const struct loader *loader, uint64_t r_brk);
// In the loader that we ourselves run on, so that nothing of a target's is read.
struct latt_error *sites_init_own(struct sites *sites);
void sites_deinit(struct sites *sites);
