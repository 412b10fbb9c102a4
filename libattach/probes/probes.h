// Attaching the loader's program to one process, in each of the kernel's ways. No other process's
// code is touched.
#pragma once

#include "libattach/probes/programs.h"
#include "libattach/probes/sites.h"

struct probe_request {
	struct programs *programs;
	const struct latt_process *process;
	uint64_t r_brk;		   // For breakpoints.
	const struct sites *sites; // For the others.
};

// PROGRAM_MULTI belongs to the main thread, and cannot be attached once that has exited.
// PROGRAM_UPROBE belongs to the process's `live_tid`, and goes silent when that exits.
// PROGRAM_BREAKPOINT is attached to each thread, is inherited by new ones, and ends at exec.
// It adds to `ret`, also when it fails.
struct latt_error *probes_make(const struct probe_request *request, enum loader_program which,
			       struct descriptors *ret);
