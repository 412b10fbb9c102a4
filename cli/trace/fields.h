// An event's fields by name, whatever its kind. Names say what an event is: one with `duration_ns`
// is a span, one with `tid` belongs to that thread, and so on.
#pragma once

#include "proto/json.h"
#include "proto/schema.h"

// An event that a reader has put together. Its strings are not its own.
struct read_event {
	struct latt_event event;
	struct latt_field own[LATT_MAX_FIELDS];
	const char *misfit;   // The key that fields_from_json() has failed on.
	char flattened[1024]; // For a field that JSON has as nested objects.
};

static inline bool fields_is_null(const struct latt_field *value)
{
	return value->type == LATT_FIELD_STRING
		       ? !value->string
		       : value->type == LATT_FIELD_INT && value->integer == LATT_UNKNOWN;
}

// As schema_get(), but what JSON shows as null is an integer that is LATT_UNKNOWN.
struct latt_field fields_get(const struct schema_field *field, const struct latt_event *event);
// NULL if that kind has none.
const struct schema_field *fields_find(enum latt_event_kind kind, const char *name);
// An integer or an address, of the schema's fields or a tool's own; or LATT_UNKNOWN.
int64_t fields_number(const struct latt_event *event, const char *name);
// Whether events of that kind tell of something that began at their time, and of its duration.
bool fields_is_span(enum latt_event_kind kind);
// What the event is about, such as its function or kernel; or NULL.
const char *fields_subject(const struct latt_event *event);

// A target can claim any time. This gives one that is safe to add to another.
static inline int64_t fields_clamp_time(int64_t ns)
{
	const int64_t latest_ns = INT64_MAX / 2 - 1;
	return ns < 0 ? 0 : ns > latest_ns ? latest_ns : ns;
}

// Begins an event in which all is unknown.
void fields_begin(struct read_event *read, enum latt_event_kind kind);
// Sets a field of the kind, or one that all events have; a name that is neither is passed over.
// Both return false if the value does not fit.
bool fields_set(struct read_event *read, const struct latt_field *value);
bool fields_add_own(struct read_event *read, const struct latt_field *value);

// Undoes json_from_event(). Returns false if it is no event. The kind is 0 if it is new to us.
bool fields_from_json(struct json_object *object, struct read_event *ret);
