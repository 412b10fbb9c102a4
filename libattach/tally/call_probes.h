// Uprobes in one process: on the functions that a pattern names, and where their calls return.
#pragma once

#include "bpf/calls.h"
#include "libattach/profile/images.h"
#include "libattach/watch/closer.h"

struct call_probes {
	struct images *images;
	struct bpf_object *object;
	int sites, armed, dropped; // Maps.
	int on_entry, on_return;   // Programs.
	struct descriptors links;
	size_t function_count;
	uint64_t *functions; // Their addresses, by cookie.
};

// `probes` has `images`, and zeros for the rest. It must be deinitialised even if this fails.
struct latt_error *call_probes_init(struct call_probes *probes, const char *pattern);
void call_probes_deinit(struct call_probes *probes);

// Adds a probe at each of those that is in a file's code, and follows a call. It sorts them.
void call_probes_await_returns(struct call_probes *probes, uint64_t *addresses, size_t count);
// The counts stay.
void call_probes_remove(struct call_probes *probes);
