// Building and printing JSON by this project's rules, on json-c.
#pragma once

#include <json.h>
#include <lateattach/event.h>
#include <stdio.h>

static inline void json_release(struct json_object **object)
{
	json_object_put(*object);
}
#define AUTO_JSON __attribute__((cleanup(json_release)))

// Runs its body with each element of an array. Anything else counts as empty.
#define FOR_EACH_JSON(item, array)                                                                 \
	for (size_t item##_index = 0; item##_index < json_count(array); item##_index++)            \
		for (struct json_object * (item) = json_object_array_get_idx(array, item##_index), \
					  *item##_once = (array);                                  \
		     item##_once; item##_once = NULL)

// Each of these returns NULL, which is JSON's null, for an unknown value.
struct json_object *json_int(int64_t value);	  // Unknown is LATT_UNKNOWN.
struct json_object *json_text(const char *bytes); // A byte that is not UTF-8 becomes \xNN.
struct json_object *json_pointer(uint64_t value); // Unknown is 0.
struct json_object *json_address(uint64_t value); // Never unknown.

// Adds a member and returns its value. `key` must be new to the object, and outlive it.
struct json_object *json_add(struct json_object *object, const char *key,
			     struct json_object *value);
struct json_object *json_append_object(struct json_object *array);

// These accept a missing member: they give NULL, NULL, 0 and 0.
struct json_object *json_member(struct json_object *object, const char *key);
const char *json_member_text(struct json_object *object, const char *key);
int64_t json_member_int(struct json_object *object, const char *key);
size_t json_count(struct json_object *array);
// Whether it is a string with no NUL in it.
bool json_is_text(struct json_object *value);

struct json_object *json_from_event(const struct latt_event *event);

// Prints one line with no raw control character in it. No other thread may use the stream.
void json_print(struct json_object *object, FILE *stream);
// Likewise, with no newline after it.
void json_print_bare(struct json_object *object, FILE *stream);
