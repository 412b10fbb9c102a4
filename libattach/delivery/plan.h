// What must go into a process for one library to load there. Making a plan only reads.
#pragma once

#include "libattach/delivery/search.h"

struct plan {
	bool isolated; // It goes into a namespace of its own, and shares only glibc with the
		       // program.
	size_t count;
	struct parcel **parcels; // Each comes after those that it needs; the library is last.
};

// Checks the file, and that each dependency and symbol version is to be had. `path` is the
// caller's. The plan must be deinitialised even if this fails; zeros may be too.
struct latt_error *plan_init(struct plan *plan, const struct loader *loader, const char *path);
struct latt_error *plan_init_isolated(struct plan *plan, const struct loader *loader,
				      const char *path);
void plan_deinit(struct plan *plan);

const struct library_file *plan_library(const struct plan *plan);
