// What the agent does for one kind of runtime, beyond the reading that its rows do. An adapter lies
// beside those in runtimes/NAME/, and joins by RUNTIME_ADAPTER(): there is no list to edit.
#pragma once

#include "agent/wrap/wraps.h"
#include "libattach/core/announcer.h"

// One loaded copy of a runtime. Adapters only read it, but for `data`.
struct runtime {
	const struct runtime_row *row; // NULL if this place is free.
	const struct runtime_adapter *adapter;
	struct runtime_image image;
	struct runtime_facts facts; // Valid once `described`.
	bool described;
	bool attached;
	uint64_t instances;  // How often we have seen it initialised.
	uint64_t library_id; // As its events have it.
	_Atomic enum latt_runtime_state state;
	void *data;

	// If it announces itself. `row` then points here.
	struct announcer announcer;
	struct runtime_row own_row;

	// For agent/gpu/.
	_Atomic bool followed;
	bool left;	     // It was followed when it was unloaded, and has yet to be stopped.
	const char *refusal; // Why it is not.
	uint64_t told;	     // A bit for the place of each tool that has heard that.
	uint64_t started_in;
	struct gpu_api *api;

	bool hooked; // The place is not free while this is set.
	struct wrap init_wrap, fini_wrap;
	_Atomic int open_calls; // Through those.
};

// Each member but the name may be NULL.
struct runtime_adapter {
	const char *name; // As in its rows.

	// Patterns, with commas between them, for the runtime's functions after which it may have
	// been initialised, or finalised. Its state is read again as each of them returns.
	const char *init_calls, *fini_calls;

	// Starts the runtime, whatever its state. The caller holds no lock, and the library is
	// pinned. Returns 0 or -errno. NULL where that would harm the program.
	int (*initialise)(struct runtime *runtime);

	// With the loader's lock but not ours, as soon as its constructors have run: the place for
	// wraps. For one that was there at the cut, it comes before any replay.
	void (*attach)(struct runtime *runtime);
	// Undoes that, after the last tool has finished, with the same locks. If not `mapped`, the
	// library has been unloaded, and this is inside the loader with the agent's lock held too:
	// it must not add or remove a wrap then.
	void (*detach)(struct runtime *runtime, bool mapped);

	// With the agent's lock, just after runtime_init is published and just before runtime_fini
	// is: the place to add the runtime's objects to the registry, and to remove them. The
	// library may be unmapped by the second.
	void (*began)(struct runtime *runtime, int64_t time_ns);
	void (*ending)(struct runtime *runtime, int64_t time_ns);

	// Its own events. While a tool subscribes to any of them, the wraps are in, whether or not
	// the runtime is loaded yet.
	enum latt_event_kind kinds[2];
	struct wrap *wraps; // Up to one with no functions.
	// With the loader's lock but not ours: just before those go in.
	void (*prepare)(void);
	// With both locks: just after they are in, and just before they go out.
	void (*follow)(bool wanted);

	const struct gpu_adapter *gpu; // See agent/gpu/gpu.h.
};

#define RUNTIME_ADAPTER(adapter) GATHERED_ADD(runtime_adapters, struct runtime_adapter, &(adapter))
GATHERED_DECLARE(runtime_adapters, struct runtime_adapter);
#define FOR_EACH_ADAPTER(each) \
	FOR_EACH (each, __start_runtime_adapters, GATHERED_COUNT(runtime_adapters))

// Call these without the agent's lock, where the library cannot be unloaded, as in a wrapper of one
// of its functions. Tools hear of a change on this thread, before they return.

// Reads its state again.
void runtime_check(struct runtime *runtime);
// For a state that its row cannot read.
void runtime_report(struct runtime *runtime, enum latt_runtime_state state);

// Keeps a runtime that can be initialised loaded for good. It needs the loader's lock. Returns 0 or
// -errno.
int runtime_pin(const struct runtime *runtime);

// One of its functions, or NULL.
static inline void *runtime_function(const struct runtime *runtime, const char *name)
{
	return (void *)runtime_symbol(&runtime->image, name);
}
