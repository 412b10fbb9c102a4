// The code that one process has mapped, as far as we have been told; and its addresses as frames.
// It needs nothing of the process's memory, so it serves for a past moment too.
//
//	images_init(&images, profile, process);
//	space_init(&space, &images, process);
//	space_read_maps(&space);
//	sample.depth = space_name_stack(&space, addresses, count, truncated, frames);
//	profile_add(profile, &sample);
#pragma once

#include "libattach/profile/images.h"
#include "libattach/profile/perf_map.h"

struct space {
	struct images *images;
	struct latt_process *process; // Borrowed. NULL if it has gone.
	size_t count;
	struct region *regions; // Oldest first.
	bool has_changed;
	struct perf_map jit;

	// Made from the regions when they are needed.
	struct loader loader;
	struct image **library_images;
	struct modules modules; // For unwinding. A library's coming or going makes them anew,
	uint64_t generation;	// and changes this.
};

void space_init(struct space *space, struct images *images, struct latt_process *process);
void space_deinit(struct space *space);

// It takes the place of whatever it overlaps.
void space_add_mapping(struct space *space, const struct mapping *mapping);
// Adds those that the process has now. What has been unmapped stays until its place is taken.
void space_read_maps(struct space *space);
void space_inherit(struct space *space, const struct space *parent);

// Brings `modules` up to date. Returns false if out of memory.
bool space_prepare(struct space *space);

// Whether it is in the few instructions with which the kernel starts the loader.
bool space_is_entry_code(struct space *space, uint64_t address);

// Each address is inside an instruction, so subtract 1 from a return address; the innermost is
// first. `frames` has room for PROFILE_MAX_DEPTH. Returns how many it then holds.
size_t space_name_stack(struct space *space, const uint64_t *addresses, size_t count,
			bool truncated, uint32_t *frames);
