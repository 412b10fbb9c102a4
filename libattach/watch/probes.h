// Attaching the loader's program to one process, in each of the kernel's ways. No other process's
// code is touched.
#pragma once

#include "libattach/loader/loader.h"
#include "libattach/watch/kernel.h"

struct probe_request {
	struct kernel *kernel;
	const struct loader *loader;
	uint64_t r_brk;
};

// It adds to `ret`, also when it fails.
typedef struct latt_error *probe_maker(const struct probe_request *request,
				       struct descriptors *ret);

// It belongs to the main thread, and cannot be made once that has exited.
probe_maker probes_make_multi;
// They belong to the process's `live_tid`, and go silent when that exits.
probe_maker probes_make_uprobes;
// One for each thread, which new threads inherit. They end at exec.
probe_maker probes_make_breakpoints;
