// Running the service in this process.
#include <stdlib.h>

#include "cli/call.h"
#include "daemon/service/service.h"

struct local {
	struct stream stream;
	struct service_stream *events;
};

static struct service_stream *events_of(const struct stream *stream)
{
	return ((const struct local *)stream)->events;
}

static struct json_object *local_next(struct stream *stream)
{
	return service_stream_next(events_of(stream));
}

static const struct latt_event *local_next_event(struct stream *stream)
{
	return service_stream_next_event(events_of(stream));
}

static void local_stop(struct stream *stream)
{
	service_stream_stop(events_of(stream));
}

static bool local_has_ended(const struct stream *stream)
{
	return service_stream_has_ended(events_of(stream));
}

static struct json_object *local_close(struct stream *stream)
{
	struct json_object *end = service_stream_close(events_of(stream));
	free(stream);
	return end;
}

struct json_object *local_call(const struct command *command, struct stream **stream_ret)
{
	struct service_stream *events;
	struct json_object *reply = (command->only_prints ? service_call_to_print : service_call)(
		command->verb->method, command->request, &events);
	*stream_ret = NULL;
	if (!events)
		return reply;
	struct local *local = allocate(sizeof(*local));
	*local = (struct local){ { service_stream_fd(events), local_next, local_next_event,
				   local_stop, local_has_ended, local_close },
				 events };
	*stream_ret = &local->stream;
	return reply;
}
