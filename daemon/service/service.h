// The service. Each verb is implemented once, as its method: a JSON request in, a JSON reply out.
#pragma once

#include "proto/json.h"

// A reply that is a failure is {"error": NAME, "message": one line}. This NAME blames the request.
#define SERVICE_INVALID_PARAMETER "InvalidParameter"

// Only a daemon gives these two.
#define SERVICE_OVER_QUOTA "OverQuota"
#define SERVICE_BAD_MESSAGE "BadMessage"

struct latt_process;
struct service_stream;

// Returns the reply, to be released. `*stream_ret` is set to the events that follow it, or to NULL.
// `stream_ret` may be NULL for a method that has none.
struct json_object *service_call(const char *method, struct json_object *request,
				 struct service_stream **stream_ret);
// The same, but quicker for a large reply, whose lists then make sense to json_print() alone.
struct json_object *service_call_to_print(const char *method, struct json_object *request,
					  struct service_stream **stream_ret);

// Opens a request's `pid`, if that still has its `birth`. Returns a failure, or NULL.
struct json_object *service_open_process(struct json_object *request, struct latt_process **ret);

static inline bool service_failed(struct json_object *reply)
{
	return json_member(reply, "error");
}

// These four are as their namesakes for struct latt_attachment. Each event is to be released.
int service_stream_fd(const struct service_stream *stream);
struct json_object *service_stream_next(struct service_stream *stream);
// In place of that, for a caller that needs no JSON. It lasts until the next call.
const struct latt_event *service_stream_next_event(struct service_stream *stream);
void service_stream_stop(struct service_stream *stream);
bool service_stream_has_ended(const struct service_stream *stream);

// Detaches, and frees the stream. The reply is {"pid", "events", "lost", "ended_by"}, where the
// last is "detach", "stop" for a watch, "keep", "exit" or "exec".
struct json_object *service_stream_close(struct service_stream *stream);
