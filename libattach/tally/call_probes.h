// Uprobes on the functions that a pattern names, and where their calls return. Each is for one
// process.
#pragma once

#include "bpf/calls.h"
#include "libattach/base/closer.h"
#include "libattach/profile/images.h"

// What all the processes share.
struct call_probes {
	struct images *images;
	char *pattern;
	struct bpf_object *object;
	int sites, armed, dropped; // Maps.
	int on_entry, on_return;   // Programs.
	struct intern functions;   // Of struct probed_function, by a site's `function`.
	struct closer closer;
};

struct probed_function {
	struct image *image;
	uint64_t address; // The file's own.
};

// One process's. The kernel ties a probe to a place in a file, so it still serves when the file has
// been loaded again, or by the next program. Zeros at first, but for the first two.
struct probe_set {
	struct latt_process *process;
	uint32_t number;		   // A site's `process`.
	struct intern examined, functions; // Parts of files; and the functions that have a probe.
	struct descriptors links;
};

// `probes` has `images`, and zeros for the rest. It must be deinitialised even if this fails.
struct latt_error *call_probes_init(struct call_probes *probes, const char *pattern);
void call_probes_deinit(struct call_probes *probes);

// Probes the functions of what has been mapped since the last call.
struct latt_error *call_probes_extend(struct call_probes *probes, struct probe_set *set);
// Adds a probe at each of those that is in a file's code, and follows a call. It sorts them.
void call_probes_await_returns(struct call_probes *probes, struct probe_set *set,
			       uint64_t *addresses, size_t count);
// The probes go soon, and by closer_deinit() at the latest. The counts stay.
void call_probes_remove(struct call_probes *probes, struct probe_set *set);
// Frees the room that a site takes in the kernel.
void call_probes_forget(struct call_probes *probes, struct call_site site);
