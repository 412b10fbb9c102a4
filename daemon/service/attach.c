// Attach, with its stream of events, and Detach.
#include <stdlib.h>

#include "daemon/service/method.h"

struct service_stream {
	struct latt_process *process;
	struct latt_attachment *attachment;
	int64_t events, lost;
	const char *ended_by;
};

static struct json_object *start_tools(struct call *call, const char **names,
				       struct service_stream *stream)
{
	struct json_object *tools = json_member(call->request, "tools");
	size_t count = 0;
	FOR_EACH_JSON (tool, tools)
		names[count++] = json_object_get_string(tool);
	struct latt_error *error =
		latt_attach(call->process, names, count, &call->opts, &stream->attachment);
	if (error)
		return reply_from_error(error);

	struct json_object *reply = reply_create(call->process);
	struct json_object *started = json_add(reply, "tools", json_object_new_array());
	for (size_t i = 0; i < count; i++)
		json_object_array_add(started, json_text(names[i]));
	json_add(reply, "kept",
		 json_object_new_boolean(latt_attachment_is_kept(stream->attachment)));
	return reply;
}

struct json_object *method_attach(struct call *call)
{
	size_t count = json_count(json_member(call->request, "tools"));
	const char **names = calloc(count + 1, sizeof(*names));
	struct service_stream *stream = calloc(1, sizeof(*stream));
	struct json_object *reply = names && stream
					    ? start_tools(call, names, stream)
					    : reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	free(names);
	if (!stream || !stream->attachment) {
		free(stream);
		return reply;
	}
	stream->ended_by = "detach";
	stream->process = call->process;
	call->process = NULL;
	call->stream = stream;
	return reply;
}

int service_stream_fd(const struct service_stream *stream)
{
	return latt_attachment_fd(stream->attachment);
}

struct json_object *service_stream_next(struct service_stream *stream)
{
	const struct latt_event *event = latt_attachment_next(stream->attachment);
	if (!event)
		return NULL;
	stream->events++;
	// The count comes from the target's memory, so it may be anything.
	if (event->kind == LATT_EVENT_LOST &&
	    (event->lost.count < 0 ||
	     __builtin_add_overflow(stream->lost, event->lost.count, &stream->lost)))
		stream->lost = INT64_MAX;
	if (event->kind == LATT_EVENT_PROCESS_EXIT)
		stream->ended_by = "exit";
	if (event->kind == LATT_EVENT_PROCESS_EXEC)
		stream->ended_by = "exec";
	return json_from_event(event, latt_process_pid(stream->process));
}

void service_stream_stop(struct service_stream *stream)
{
	latt_attachment_stop(stream->attachment);
}

bool service_stream_has_ended(const struct service_stream *stream)
{
	return latt_attachment_has_ended(stream->attachment);
}

struct json_object *service_stream_close(struct service_stream *stream)
{
	if (latt_attachment_is_kept(stream->attachment))
		stream->ended_by = "keep";
	struct latt_error *error = latt_attachment_close(stream->attachment);
	struct json_object *reply = error ? reply_from_error(error) : reply_create(stream->process);
	if (!error) {
		json_add(reply, "events", json_int(stream->events));
		json_add(reply, "lost", json_int(stream->lost));
		json_add(reply, "ended_by", json_text(stream->ended_by));
	}
	latt_process_close(stream->process);
	free(stream);
	return reply;
}

struct json_object *method_detach(struct call *call)
{
	size_t count;
	struct latt_error *error = latt_detach(
		call->process, json_member_text(call->request, "tool"), &call->opts, &count);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	json_add(reply, "detached", json_int((int64_t)count));
	return reply;
}
