// The event schema: the rows of events.inc, from which names, records and JSON all follow.
#pragma once

#include <lateattach/event.h>

// Kinds are numbered from 1, with no gaps.
enum {
#define EVENT(kind, ...) SCHEMA_ROW_OF_##kind,
#include "proto/events.inc"
	SCHEMA_ROW_COUNT
};
#define SCHEMA_KIND_LIMIT (SCHEMA_ROW_COUNT + 1)
#define SCHEMA_MAX_FIELDS 14

struct schema_field {
	const char *name; // NULL ends the list.
	enum latt_field_type type;
	size_t offset;
	bool zero_is_null; // In struct latt_event.
};

struct schema_event {
	const char *name;
	struct schema_field fields[SCHEMA_MAX_FIELDS + 1];
	uint8_t field_count;
	const char *group;	       // By which users choose it, or NULL. See latt_event_group().
	enum latt_event_kind ended_by; // For the birth of an object: the event of its death.
	bool ends_with_library;	       // It is a birth with no death of its own.
	bool clients_only;	       // Tools cannot subscribe to it.
	bool has_no_id;		       // Tools may pass it on all the same.
	bool stands_alone;	       // It names no object, and so need not wait for a replay.
};

extern const struct schema_event schema_events[SCHEMA_KIND_LIMIT]
	__attribute__((visibility("hidden")));

// Returns NULL for an unknown kind.
static inline const struct schema_event *schema_find(uint32_t kind)
{
	return kind < SCHEMA_KIND_LIMIT && schema_events[kind].name ? &schema_events[kind] : NULL;
}

// 0 if we know none of that name.
enum latt_event_kind schema_kind_named(const char *name);

struct schema_kinds {
	bool has[SCHEMA_KIND_LIMIT];
};

bool schema_is_in_group(enum latt_event_kind kind, const char *group);
void schema_kinds_add_group(struct schema_kinds *kinds, const char *group);

// Whether the event brings an object into being, and so has a replay.
bool schema_is_birth(enum latt_event_kind kind);

// Every member is one 64-bit word, whatever its type.
static inline struct latt_field schema_get(const struct schema_field *field,
					   const struct latt_event *event)
{
	struct latt_field value = { .name = field->name, .type = field->type };
	__builtin_memcpy(&value.address, (const char *)event + field->offset, sizeof(uint64_t));
	return value;
}

static inline void schema_set(const struct schema_field *field, struct latt_event *event,
			      const struct latt_field *value)
{
	typedef uint64_t __attribute__((may_alias)) word;
	*(word *)((char *)event + field->offset) = value->address;
}

// NULL if it is unknown.
const char *schema_phase_name(enum latt_phase phase);
