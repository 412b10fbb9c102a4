// Carrying out a plan: each library goes by path if the target sees the same file, else by memfd.
#pragma once

#include "libattach/delivery/plan.h"
#include "libattach/visit/visit.h"

struct delivery {
	uint64_t handle; // The library's link map.
	uint64_t bias;
	bool by_memfd;
	bool already_loaded;
};

// The visit must have begun, and for an isolated plan be with the agent.
// `flags` is 0 or LOAD_RESIDENT.
struct latt_error *deliver(struct visit *visit, const struct plan *plan, uint32_t flags,
			   struct delivery *ret);

// By reading alone: what deliver() would say if the process has no way to that library's file.
struct latt_error *deliver_foretell(const struct visit *visit, const struct plan *plan);
