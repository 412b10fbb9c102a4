#include "proto/json.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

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
