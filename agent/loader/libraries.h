// What the agent keeps for each library beside the registry's entry, and the steps of its life.
// Unless noted, all of this needs the loader's lock and not ours.
#pragma once

#include <lateattach/tool.h>

#include "libattach/core/link_map.h"
#include "libattach/core/registry.h"

struct library {
	struct object *object;
	uint64_t link_map;
	struct elf_dynamic dynamic;
	enum latt_library_state state; // A change needs our lock too.
	bool is_program, is_loader;
	bool prepared;	     // Its bindings have been offered to tools, and wrapped.
	bool has_unresolved; // A call that should be wrapped has no definition yet.
	struct init_stand_in *init_stand_in;
	struct fini_stand_in *fini_stand_in;
	struct address_uses *address_uses;
};

// In load order. Our lock serves as well.
struct library *library_after(const struct library *library);
#define FOR_EACH_LIBRARY(library)                                         \
	for (struct library * (library) = library_after(NULL); (library); \
	     (library) = library_after(library))

// These return NULL if there is none.
struct library *library_of(uint64_t link_map);
struct library *library_at(const void *address);

const char *library_path(const struct library *library);
bool library_segments(const struct library *library, struct elf_segments *ret);
// Whether tools may see and change its bindings: it is neither ours nor the loader.
bool library_is_open(const struct library *library);

// Follows the loader's lists, reports what has changed, and prepares what has been relocated.
void libraries_merge(int64_t time_ns);
// Prepares what has been relocated since.
void libraries_prepare(void);
// Reports each step up to `state` that has not been reported.
void library_advance(struct library *library, enum latt_library_state state);
// The same for the program, whose constructors libc runs. It needs no lock.
void library_advance_program(enum latt_library_state state);
void library_report(const struct library *library, enum latt_event_kind kind);

// The registry's `forget`, with both locks. The library is unmapped by now.
void library_forget(struct object *object);
// Takes out of every library what we have put in. The wraps must have been removed.
void libraries_release(void);

// With our lock alone: the events of the constructors that have begun or ended.
void libraries_replay(registry_visitor *visit, void *context);
