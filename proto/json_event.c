// An event as JSON, by the schema.
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "proto/macros.h"
#include "proto/schema.h"
#include "proto/text.h"

static struct json_object *json_from_field(const struct latt_field *field)
{
	if (field->type == LATT_FIELD_INT)
		return json_int(field->integer);
	if (field->type == LATT_FIELD_REAL)
		return __builtin_isfinite(field->real) ? json_object_new_double(field->real) : NULL;
	return field->type == LATT_FIELD_ADDRESS ? json_address(field->address)
						 : json_text(field->string);
}

// `incomplete` has the same shape wherever it appears.
static void add_incomplete(struct json_object *object, const char *reason)
{
	struct json_object *list = json_add(object, "incomplete", json_object_new_array());
	if (!reason)
		return;
	struct json_object *entry = json_append_object(list);
	json_add(entry, "part", json_text("replay"));
	json_add(entry, "reason", json_text(reason));
}

// From "hsa.agents=complete,hsa.queues=adopted": an object for each runtime.
static void add_gpu_replay(struct json_object *object, const char *text)
{
	char *copy = text ? strdup(text) : NULL;
	struct json_object *runtimes =
		copy ? json_add(object, "gpu", json_object_new_object()) : NULL;
	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		if (value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789_.=")])
			continue;
		const char *name = strsep(&value, "."), *kind = strsep(&value, "=");
		if (!value)
			continue;
		if (!json_member(runtimes, name))
			json_object_object_add(runtimes, name, json_object_new_object());
		json_object_object_add(json_member(runtimes, name), kind, json_text(value));
	}
	free(copy);
}

static void add_own_fields(struct json_object *object, const struct latt_event *event)
{
	struct json_object *fields = json_add(object, "fields", json_object_new_object());
	FOR_EACH (field, event->record.fields, event->record.field_count) {
		char *name = text_escape(field->name, false);
		if (name)
			json_object_object_add(fields, name, json_from_field(field));
		free(name);
	}
}

struct json_object *json_from_event(const struct latt_event *event)
{
	const struct schema_event *schema = schema_find(event->kind);
	struct json_object *object = json_object_new_object();
	json_add(object, "seq", json_object_new_uint64(event->seq));
	json_add(object, "time_ns", json_int(event->time_ns));
	json_add(object, "pid", json_int(event->pid));
	json_add(object, "event", json_text(schema->name));
	json_add(object, "replayed", json_object_new_boolean(event->replayed));
	json_add(object, "id", event->id ? json_object_new_uint64(event->id) : NULL);
	if (event->tool)
		json_add(object, "tool", json_text(event->tool));
	if (event->ours)
		json_add(object, "ours", json_object_new_boolean(true));
	if (event->kind == LATT_EVENT_REPLAY_END) {
		if (event->replay_end.route)
			json_add(object, "route", json_text(event->replay_end.route));
		add_incomplete(object, event->replay_end.incomplete);
		add_gpu_replay(object, event->replay_end.gpu);
		return object;
	}
	for (const struct schema_field *field = schema->fields; field->name; field++) {
		struct latt_field value = schema_get(field, event);
		bool absent = field->zero_is_null && !value.address;
		json_add(object, field->name, absent ? NULL : json_from_field(&value));
	}
	if (event->kind == LATT_EVENT_RECORD)
		add_own_fields(object, event);
	return object;
}
