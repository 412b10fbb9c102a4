// Judging from a thread's stack whether it can call pthread_create now. It cannot if it may hold a
// lock of libc, the loader or the allocator, or be half way through changing their state.
#pragma once

#include "libattach/unwind/unwind.h"

#define MAX_HAZARD_RANGES 256

enum code_kind {
	CODE_PROGRAM,
	CODE_LIBPTHREAD, // Before glibc 2.34.
	CODE_LIBC,
	CODE_LOADER,
	CODE_ALLOCATOR,
};

struct code_range {
	uint64_t start, end;
};

struct hazards {
	struct loader *loader;
	size_t main_root_frames; // Those of libc below main().
	bool has_threads, is_go;
	size_t allocator_count;
	struct code_range allocator[MAX_HAZARD_RANGES];
	struct code_range plain_waits[2]; // Functions whose futex is the program's own.
	struct code_range agent;	  // Set by whoever will have the thread enter that.
};

// Without `has_threads`, the borrowed thread will have to load libpthread.
void hazards_init(struct hazards *hazards, struct loader *loader, bool has_threads);

struct verdict {
	const char *hazard; // NULL if it is safe; else it completes "the thread was ...".
	uint64_t way_out;   // Where the outermost unsafe frame returns to, or 0.
};

// `call` is the system call that the thread is in, or NULL; `blocked`, whether it had to wait.
struct verdict hazards_judge(const struct hazards *hazards, const struct unwinder *stack,
			     const struct system_call *call, bool blocked);
