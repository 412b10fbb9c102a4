// The method table. Each verb is implemented once, here: a JSON request in, a JSON reply out.
#pragma once

#include "proto/json.h"

// A reply that is a failure is {"error": NAME, "message": one line}. This NAME blames the request.
#define SERVICE_INVALID_PARAMETER "InvalidParameter"

struct service_stream;

// Returns the reply, to be released. `*stream_ret` is set to the events that follow it, or to NULL.
// `stream_ret` may be NULL for a method that has none.
struct json_object *service_call(const char *method, struct json_object *request,
				 struct service_stream **stream_ret);

static inline bool service_failed(struct json_object *reply)
{
	return json_member(reply, "error");
}
