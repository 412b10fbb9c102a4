// The events that follow a reply.
#include <stdlib.h>
#include <string.h>

#include "daemon/service/method.h"

struct service_stream {
	struct latt_process *process;
	struct latt_attachment *attachment;
	int64_t events, lost;
	const char *if_stopped; // What `ended_by` is then.
	const char *fate;	// The last that befell the process, or NULL.
	bool stopped;
	bool takes_children;
};

struct json_object *stream_begin(struct call *call, struct latt_attachment *attachment,
				 const char *if_stopped)
{
	call->stream = malloc(sizeof(*call->stream));
	if (!call->stream) {
		latt_error_destroy(latt_attachment_close(attachment));
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	}
	*call->stream =
		(struct service_stream){ call->process, attachment, .if_stopped = if_stopped,
					 .takes_children =
						 call->opts.flags & (LATT_TREE | LATT_FOLLOW) };
	call->process = NULL;
	return reply_create(call->stream->process);
}

int service_stream_fd(const struct service_stream *stream)
{
	return latt_attachment_fd(stream->attachment);
}

const struct latt_event *service_stream_next_event(struct service_stream *stream)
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
	bool is_own = event->pid == latt_process_pid(stream->process);
	if (is_own && event->kind == LATT_EVENT_PROCESS_EXIT)
		stream->fate = "exit";
	if (is_own && event->kind == LATT_EVENT_PROCESS_EXEC)
		stream->fate = "exec";
	return event;
}

struct json_object *service_stream_next(struct service_stream *stream)
{
	const struct latt_event *event = service_stream_next_event(stream);
	return event ? json_from_event(event) : NULL;
}

void service_stream_stop(struct service_stream *stream)
{
	// A stream may take a moment to end after its last process has.
	bool is_over = latt_attachment_has_ended(stream->attachment) ||
		       (!stream->takes_children && strcmp(stream->fate ?: "", "exit") == 0);
	stream->stopped |= !is_over;
	latt_attachment_stop(stream->attachment);
}

bool service_stream_has_ended(const struct service_stream *stream)
{
	return latt_attachment_has_ended(stream->attachment);
}

// A watch goes on after an exec, and with a tree even after an exit.
static const char *ended_by(const struct service_stream *stream)
{
	if (latt_attachment_is_kept(stream->attachment))
		return "keep";
	return stream->fate && !stream->stopped ? stream->fate : stream->if_stopped;
}

struct json_object *service_stream_close(struct service_stream *stream)
{
	const char *ending = ended_by(stream);
	struct latt_error *error = latt_attachment_close(stream->attachment);
	struct json_object *reply = error ? reply_from_error(error) : reply_create(stream->process);
	if (!error) {
		json_add(reply, "events", json_int(stream->events));
		json_add(reply, "lost", json_int(stream->lost));
		json_add(reply, "ended_by", json_text(ending));
	}
	latt_process_close(stream->process);
	free(stream);
	return reply;
}
