// The target's own code that a borrowed thread and the helper run.
#pragma once

#include "arch/engine.h"
#include "libattach/core/loader_guard.h"
#include "libattach/loader/loader.h"

struct entry_points {
	struct gadgets gadgets;
	struct libc_calls libc;
	bool has_rseq;
	uint64_t rseq_offset; // From the thread pointer.
};

// Fails, naming what is missing, if its libc lacks one that we cannot do without.
struct latt_error *entry_points_find(struct loader *loader, struct entry_points *ret);
