// Working out where this process's glibc keeps its threads.
#pragma once

#include "libattach/symbols/modules.h"

enum thread_source {
	THREADS_NONE,	   // Not glibc, or its libc is not mapped yet.
	THREADS_ONLY_MAIN, // Before glibc 2.34, with no libpthread.
	THREADS_BY_TABLE,  // Before glibc 2.34: libthread_db would have to be the target's own.
	THREADS_BY_THREAD_DB,
};

// Fills in the threads' half of the loader's layout, as far as it can be known.
enum thread_source calibrate_threads(struct modules *modules);

// The table of keys in any namespace's libc or, before glibc 2.34, libpthread; 0 if not found.
uint64_t calibrate_key_table(struct modules *modules, const struct library *library);

// Whether the layout has every address that the agent's hooks write to.
bool calibrate_found_thread_hooks(const struct glibc_layout *layout);
