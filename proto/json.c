#include "proto/json.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"
#include "proto/schema.h"
#include "proto/text.h"

struct json_object *json_int(int64_t value)
{
	return value == LATT_UNKNOWN ? NULL : json_object_new_int64(value);
}

struct json_object *json_text(const char *bytes)
{
	if (!bytes)
		return NULL;
	size_t ascii = 0;
	while ((signed char)bytes[ascii] > 0)
		ascii++;
	if (!bytes[ascii] && ascii <= INT_MAX)
		return json_object_new_string_len(bytes, (int)ascii);
	char *text = text_escape(bytes, false);
	struct json_object *object = text ? json_object_new_string(text) : NULL;
	free(text);
	return object;
}

struct json_object *json_address(uint64_t value)
{
	char buffer[TEXT_ADDRESS_SIZE];
	return json_object_new_string(text_address(value, buffer));
}

struct json_object *json_pointer(uint64_t value)
{
	return value ? json_address(value) : NULL;
}

struct json_object *json_add(struct json_object *object, const char *key, struct json_object *value)
{
	json_object_object_add_ex(object, key, value,
				  JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
	return value;
}

struct json_object *json_append_object(struct json_object *array)
{
	struct json_object *object = json_object_new_object();
	json_object_array_add(array, object);
	return object;
}

struct json_object *json_member(struct json_object *object, const char *key)
{
	struct json_object *value = NULL;
	json_object_object_get_ex(object, key, &value);
	return value;
}

const char *json_member_text(struct json_object *object, const char *key)
{
	return json_object_get_string(json_member(object, key));
}

int64_t json_member_int(struct json_object *object, const char *key)
{
	return json_object_get_int64(json_member(object, key));
}

bool json_is_text(struct json_object *value)
{
	return json_object_is_type(value, json_type_string) &&
	       strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

size_t json_count(struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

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
		if (value[strspn(value, "abcdefghijklmnopqrstuvwxyz_.=")])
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
