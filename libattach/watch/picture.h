// A process's libraries at one moment, from a pass in the kernel, from its memory or from its
// parent; and merging that into a registry.
#pragma once

#include "bpf/watch.h"
#include "libattach/core/merge.h"
#include "libattach/loader/loader.h"

// Zeros are an empty one.
struct picture {
	size_t count;
	struct pictured {
		uint64_t address;
		int64_t namespace_id;
		struct description *description; // NULL for one that should be known already.
	} * libraries;
	bool partial; // What it lacks may be there all the same.
};

void picture_clear(struct picture *picture);

// `process` is NULL if we cannot read it. `exe` names the program, for which the loader has no
// name.
void picture_add_list(struct picture *picture, const struct watch_list *list);
void picture_describe(struct picture *picture, const struct watch_library *library,
		      struct latt_process *process, const char *exe, bool may_be_ours);

// From the libraries that the loader has just read. Those that the registry has are not read again.
void picture_from_loader(struct picture *picture, const struct loader *loader,
			 const struct registry *registry);
void picture_from_registry(struct picture *picture, const struct registry *registry);

// Whether each library is either described or in the registry.
bool picture_fits(const struct picture *picture, const struct registry *registry);
// Returns the number of libraries that are new.
size_t picture_merge(const struct picture *picture, struct registry *registry, int64_t time_ns);
