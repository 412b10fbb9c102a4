#include "proto/schema.h"

#include <string.h>

#include "proto/macros.h"

_Static_assert(sizeof(struct latt_event) == 192, "tools make events too, so the size is fixed");

// clang-format off
#define FIELD(name, type, member) { name, LATT_FIELD_##type, offsetof(struct latt_event, member) }
#define POINTER(name, member) { name, LATT_FIELD_ADDRESS, offsetof(struct latt_event, member), true }
#define FIELDS(...) { __VA_ARGS__ }, ARRAY_SIZE(((struct schema_field[]){ __VA_ARGS__ }))
// clang-format on

const struct schema_event schema_events[SCHEMA_KIND_LIMIT] = {
#define EVENT(kind, ...) [LATT_EVENT_##kind] = { __VA_ARGS__ },
#include "proto/events.inc"
};

#pragma GCC diagnostic error "-Wswitch"
__attribute__((unused)) static void each_kind_needs_a_row_in_events_inc(enum latt_event_kind kind)
{
	switch (kind) {
#define EVENT(kind, ...) case LATT_EVENT_##kind:
#include "proto/events.inc"
		break;
	}
}

enum latt_event_kind schema_kind_named(const char *name)
{
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++)
		if (schema_find(kind) && strcmp(schema_events[kind].name, name) == 0)
			return kind;
	return 0;
}

bool schema_is_in_group(enum latt_event_kind kind, const char *group)
{
	return schema_events[kind].group && strcmp(schema_events[kind].group, group) == 0;
}

void schema_kinds_add_group(struct schema_kinds *kinds, const char *group)
{
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++)
		kinds->has[kind] |= schema_is_in_group(kind, group);
}

bool schema_is_birth(enum latt_event_kind kind)
{
	// A phase ends with the next.
	return schema_events[kind].ended_by || schema_events[kind].ends_with_library ||
	       kind == LATT_EVENT_PROCESS_PHASE;
}

const char *schema_phase_name(enum latt_phase phase)
{
	static const char *const names[] = { NULL, "loading", "constructors", "main", "exiting" };
	return phase < ARRAY_SIZE(names) ? names[phase] : NULL;
}
