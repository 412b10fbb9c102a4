// What latt_bindings() and latt_probes() share: reading the process, and going through the
// libraries that the caller has named.
#pragma once

#include "libattach/symbols/modules.h"

struct listing {
	struct pool *pool; // The result's.
	struct loader loader;
	struct modules modules;
	size_t gap_count;
	const struct latt_gap **gaps;
};

// It must be deinitialised even if this fails.
struct latt_error *listing_init(struct listing *listing, struct latt_process *process,
				struct pool *pool);
void listing_deinit(struct listing *listing);

// Visits each library that has that path, file name or soname, or failing those that stem, as in
// "libc"; or all if `name` is NULL. Finding none is an error.
typedef void library_lister(void *context, const struct library *library);
struct latt_error *listing_visit(struct listing *listing, const char *name, library_lister *visit,
				 void *context);

// `library` may be NULL.
void listing_note_gap(struct listing *listing, const struct library *library, const char *reason);

// Checks that what was read is of one program, and gives the gaps.
struct latt_error *listing_finish(struct listing *listing, size_t *count_ret,
				  const struct latt_gap *const **gaps_ret);
