// All the methods: finding one, checking a request against it, and describing them.
#pragma once

#include "daemon/service/method.h"

// NULL if there is none.
const struct method *method_find(const char *name);

// Returns a failure, or NULL.
struct json_object *method_check(const struct method *method, struct json_object *request);

// Whether the reply to that request is followed by events.
bool method_streams_to_caller(const struct method *method, struct json_object *request);

// What that request would put into its process, to be released; or NULL.
static inline struct json_object *method_code(const struct method *method,
					      struct json_object *request)
{
	return method->code ? method->code(request) : NULL;
}

// The first string of a checked request that depends on the working directory, or NULL.
struct json_object *method_find_relative_path(const struct method *method,
					      struct json_object *request);

// The interface in Varlink's language. To be freed.
char *method_describe_all(void);
