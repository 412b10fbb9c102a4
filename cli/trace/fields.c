#include "cli/trace/fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

struct latt_field fields_get(const struct schema_field *field, const struct latt_event *event)
{
	struct latt_field value = schema_get(field, event);
	if (field->zero_is_null && !value.address)
		return (struct latt_field){ field->name, LATT_FIELD_INT, .integer = LATT_UNKNOWN };
	return value;
}

const struct schema_field *fields_find(enum latt_event_kind kind, const char *name)
{
	for (const struct schema_field *field = schema_events[kind].fields; field->name; field++)
		if (*field->name == *name && strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

int64_t fields_number(const struct latt_event *event, const char *name)
{
	const struct schema_field *field = fields_find(event->kind, name);
	if (field && field->type < LATT_FIELD_STRING)
		return fields_get(field, event).integer;
	if (event->kind == LATT_EVENT_RECORD)
		FOR_EACH (own, event->record.fields, event->record.field_count)
			if (own->type < LATT_FIELD_STRING && strcmp(own->name, name) == 0)
				return own->integer;
	return LATT_UNKNOWN;
}

// The end of a pair has the time at which it ended.
bool fields_is_span(enum latt_event_kind kind)
{
	return fields_find(kind, "duration_ns") && !strstr(schema_events[kind].name, "_end");
}

const char *fields_subject(const struct latt_event *event)
{
	static const char *const names[] = { "function", "kernel", "name", "path" };
	FOR_EACH (name, names, ARRAY_SIZE(names)) {
		const struct schema_field *field = fields_find(event->kind, *name);
		if (field && field->type == LATT_FIELD_STRING)
			return schema_get(field, event).string;
	}
	return NULL;
}

void fields_begin(struct read_event *read, enum latt_event_kind kind)
{
	struct latt_event *event = &read->event;
	memset(event, 0, sizeof(*event));
	event->kind = kind;
	event->time_ns = event->pid = LATT_UNKNOWN;
	if (kind == LATT_EVENT_RECORD)
		event->record.fields = read->own;
	for (const struct schema_field *field = schema_events[kind].fields; field->name; field++)
		if (field->type == LATT_FIELD_INT && !field->zero_is_null)
			schema_set(field, event, &(struct latt_field){ .integer = LATT_UNKNOWN });
		else if (field->type == LATT_FIELD_REAL)
			schema_set(field, event, &(struct latt_field){ .real = NAN });
}

// JSON has an address as text.
static bool parse_address(struct latt_field *value)
{
	const char *text = value->string;
	size_t digits = strncmp(text, "0x", 2) == 0 ? strspn(text + 2, "0123456789abcdef") : 0;
	if (!digits || digits > 16 || text[2 + digits] || (digits > 1 && text[2] == '0'))
		return false;
	value->type = LATT_FIELD_ADDRESS;
	value->address = strtoull(text, NULL, 16);
	return true;
}

static bool set_shared(struct latt_event *event, const struct latt_field *value)
{
	const char *name = value->name;
	if (strcmp(name, "tool") == 0) {
		event->tool = value->type == LATT_FIELD_STRING ? value->string : NULL;
		return event->tool;
	}
	if (strcmp(name, "seq") == 0)
		event->seq = value->address;
	else if (strcmp(name, "time_ns") == 0)
		event->time_ns = value->integer;
	else if (strcmp(name, "pid") == 0)
		event->pid = value->integer;
	else if (strcmp(name, "id") == 0)
		event->id = value->address;
	else if (strcmp(name, "replayed") == 0)
		event->replayed = value->integer;
	else if (strcmp(name, "ours") == 0)
		event->ours = value->integer;
	else
		return true;
	return value->type == LATT_FIELD_INT;
}

// A script that has rewritten the file may spell 3 as 3.0.
static void make_whole(struct latt_field *value)
{
	if (value->type == LATT_FIELD_REAL && fabs(value->real) < 0x1p63 &&
	    (double)(int64_t)value->real == value->real)
		*value = (struct latt_field){ value->name, LATT_FIELD_INT,
					      .integer = (int64_t)value->real };
}

bool fields_set(struct read_event *read, const struct latt_field *value)
{
	if (fields_is_null(value))
		return true;
	const struct schema_field *field = fields_find(read->event.kind, value->name);
	struct latt_field copy = *value;
	if (!field || field->type != LATT_FIELD_REAL)
		make_whole(&copy);
	if (!field)
		return set_shared(&read->event, &copy);
	if (field->type == LATT_FIELD_ADDRESS && copy.type == LATT_FIELD_STRING)
		parse_address(&copy);
	if (field->type == LATT_FIELD_REAL && copy.type == LATT_FIELD_INT)
		copy = (struct latt_field){ copy.name, LATT_FIELD_REAL,
					    .real = (double)copy.integer };
	if (copy.type == field->type)
		schema_set(field, &read->event, &copy);
	return copy.type == field->type;
}

bool fields_add_own(struct read_event *read, const struct latt_field *value)
{
	struct latt_event *event = &read->event;
	if (event->kind != LATT_EVENT_RECORD || event->record.field_count == LATT_MAX_FIELDS)
		return false;
	read->own[event->record.field_count++] = *value;
	return true;
}

// What is neither text nor a number counts as null.
static struct latt_field from_json(const char *name, struct json_object *value)
{
	if (json_object_is_type(value, json_type_array) && strcmp(name, "incomplete") == 0)
		value = json_count(value)
				? json_member(json_object_array_get_idx(value, 0), "reason")
				: NULL;
	if (json_object_is_type(value, json_type_string))
		return (struct latt_field){ name, LATT_FIELD_STRING,
					    .string = json_object_get_string(value) };
	if (json_object_is_type(value, json_type_double))
		return (struct latt_field){ name, LATT_FIELD_REAL,
					    .real = json_object_get_double(value) };
	bool known = json_object_is_type(value, json_type_int) ||
		     json_object_is_type(value, json_type_boolean);
	return (struct latt_field){ name, LATT_FIELD_INT,
				    .integer =
					    known ? json_object_get_int64(value) : LATT_UNKNOWN };
}

// Objects within an object become "outer.inner=value,outer.inner=value".
static struct latt_field flatten(const char *name, struct json_object *object,
				 struct read_event *read)
{
	char *text = read->flattened;
	*text = '\0';
	json_object_object_foreach (object, outer, members) {
		if (!json_object_is_type(members, json_type_object))
			continue;
		json_object_object_foreach (members, inner, value) {
			size_t used = strlen(text);
			snprintf(text + used, sizeof(read->flattened) - used, "%s%s.%s=%s",
				 used ? "," : "", outer, inner,
				 value ? json_object_get_string(value) : "");
		}
	}
	return (struct latt_field){ name, LATT_FIELD_STRING, .string = text };
}

bool fields_from_json(struct json_object *object, struct read_event *ret)
{
	ret->misfit = "event";
	if (!json_is_text(json_member(object, "event")))
		return false;
	ret->event.kind = schema_kind_named(json_member_text(object, "event"));
	if (!ret->event.kind)
		return true;
	fields_begin(ret, ret->event.kind);
	json_object_object_foreach (object, key, member) {
		struct latt_field value = from_json(key, member);
		if (json_object_is_type(member, json_type_object) &&
		    fields_find(ret->event.kind, key))
			value = flatten(key, member, ret);
		ret->misfit = key;
		if (!fields_set(ret, &value))
			return false;
	}
	ret->misfit = "fields";
	struct json_object *own = json_member(object, "fields");
	if (!json_object_is_type(own, json_type_object))
		return !own;
	json_object_object_foreach (own, own_key, own_member) {
		struct latt_field value = from_json(own_key, own_member);
		if (value.type == LATT_FIELD_STRING)
			parse_address(&value);
		if (!fields_add_own(ret, &value))
			return false;
	}
	return true;
}
