// The registry of live objects. It gives the ids, and turns each birth and death into an event.
// The owner serialises all calls.
#pragma once

#include "libattach/core/elf_image.h"
#include "proto/schema.h"

#define REGISTRY_BUCKETS 1024

struct object {
	struct latt_event birth;
	uint64_t identity; // What the process calls it: an address or a number, which gets reused.
	uint64_t start, end;		// A library's addresses.
	struct elf_gap gap;		// What is not its own among those.
	uint64_t pass;			// The merge that last saw it.
	void *extra;			// For the owner.
	uint32_t served;		// For agent/tools/each_thread.c: a bit for each tool.
	struct errand *errand;		// Likewise.
	struct object *next, *previous; // Among its kind, by age.
	struct object *next_in_bucket;
	size_t size;
	unsigned char record[]; // Holds the strings of `birth`.
};

struct registry;

struct registry_hooks {
	void *(*allocate)(size_t size); // NULL if there is no memory.
	void (*release)(void *memory, size_t size);
	// After the change.
	void (*publish)(struct registry *registry, const struct latt_event *event);
	uint64_t (*new_id)(struct registry *registry);
	// May be NULL. What the memfd that is being loaded will be called.
	const char *(*name_of_copy)(void);
	// May be NULL. After the death of an object that has `extra`.
	void (*forget)(struct object *object);
};

struct registry {
	const struct registry_hooks *hooks;
	uint64_t pass;
	bool overflowed; // An object could not be stored, so replays are incomplete.
	struct object *oldest[SCHEMA_KIND_LIMIT], *newest[SCHEMA_KIND_LIMIT]; // By birth kind.
	struct object *buckets[REGISTRY_BUCKETS];
};

// The live objects of one birth kind, oldest first or newest. The body may remove the one in hand.
#define FOR_EACH_OBJECT(each, registry, kind) WALK_OBJECTS(each, (registry)->oldest[kind], next)
#define FOR_EACH_OBJECT_NEWEST_FIRST(each, registry, kind) \
	WALK_OBJECTS(each, (registry)->newest[kind], previous)
#define WALK_OBJECTS(each, first, link)                                                          \
	for (struct object * (each) = (first), *after_; (each) && (after_ = (each)->link, true); \
	     (each) = after_)

// For a library.
static inline bool object_holds(const struct object *object, uint64_t address)
{
	return elf_span_holds(object->start, object->end, object->gap, address);
}

struct object *registry_find(const struct registry *registry, enum latt_event_kind birth_kind,
			     uint64_t identity);

// Returns NULL, and publishes the loss, if there is no memory.
struct object *registry_add(struct registry *registry, const struct latt_event *birth,
			    uint64_t identity);
void registry_remove(struct registry *registry, struct object *object, int64_t time_ns);

// Releases every object, and publishes nothing.
void registry_clear(struct registry *registry);

typedef void registry_visitor(void *context, const struct latt_event *event);

// Visits every live object's birth, marked as replayed, each after those that it depends on.
void registry_replay(const struct registry *registry, registry_visitor *visit, void *context);
void registry_replay_kind(const struct registry *registry, enum latt_event_kind kind,
			  registry_visitor *visit, void *context);
