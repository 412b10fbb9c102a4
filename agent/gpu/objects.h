// A GPU runtime's agents, queues, code objects and allocations, in the registry. Each is known by
// the kind of its birth and by its handle. Tools hear of a change on the calling thread. These take
// the agent's lock, and do nothing for a runtime that is not followed or not initialised.
#pragma once

#include "agent/runtimes/adapter.h"

// `birth` needs its kind, its `gpu_object` but for `runtime`, and its time: LATT_UNKNOWN for an
// object that was found rather than seen to be made. Returns the object's id, or 0.
//
// If the handle is known already, a found object is that one. One that was seen to be made replaces
// it, since its end must have been missed.
uint64_t gpu_object_add(const struct runtime *runtime, const struct latt_event *birth);
// Call it before the runtime can give the handle to another.
void gpu_object_remove(enum latt_event_kind birth_kind, uint64_t handle);
// LATT_UNKNOWN if there is none.
int64_t gpu_object_id(enum latt_event_kind birth_kind, uint64_t handle);

// For a survey that finds every object of a kind: it removes those that were not added in between.
void gpu_objects_mark(const struct runtime *runtime, enum latt_event_kind birth_kind);
void gpu_objects_sweep(const struct runtime *runtime, enum latt_event_kind birth_kind);

// The caller holds the agent's lock. Removes all of the runtime's.
void gpu_objects_end(const struct runtime *runtime, int64_t time_ns);
