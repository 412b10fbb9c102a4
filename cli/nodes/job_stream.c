#include "cli/nodes/job_stream.h"

#include <poll.h>
#include <string.h>

#include "cli/labels/in_trace.h"
#include "cli/many/gather.h"
#include "cli/many/targets.h"
#include "cli/nodes/replies.h"
#include "cli/trace/fields.h"
#include "cli/trace/format.h"

struct job_stream {
	struct stream stream;
	struct front *front;
	enum exit_status *outcome;
	struct trace_clock clock;
	struct replies ends;
	struct json_object *failures;
	size_t told; // Of those.
	bool has_begun;
	struct json_object *event; // What `read` points into.
	struct read_event read;
	const struct node *speaker; // Of that.
	uint64_t seq;
	struct cast *cast;
};

static void tell_failures(struct job_stream *job)
{
	for (; job->told < json_count(job->failures); job->told++)
		gather_tell_failure(json_object_array_get_idx(job->failures, job->told), true);
}

// Times of one boot are on one clock. Others are moved by the wall clock, as `report` does.
static void move_time(struct job_stream *job, const struct node *node, struct json_object *event)
{
	int64_t offset_ns = json_member_int(node->hello, "epoch_offset_ns");
	int64_t *time_ns = &job->read.event.time_ns;
	if (!json_member(event, "time_ns") || offset_ns <= 0 ||
	    strcmp(json_member_text(node->hello, "boot_id") ?: "", job->clock.boot_id) == 0)
		return;
	*time_ns = fields_clamp_time(fields_clamp_time(json_member_int(event, "time_ns")) +
				     fields_clamp_time(offset_ns) - job->clock.epoch_offset_ns);
	json_object_object_add(event, "time_ns", json_int(*time_ns));
}

// Returns whether it is an event.
static bool take(struct job_stream *job, struct node *node, struct json_object *result)
{
	const char *fault = NULL;
	if (json_member(result, "begun")) {
		job->has_begun = true;
	} else if (!json_member(result, "event")) {
		fault = replies_add(&job->ends, result);
	} else if (!fields_from_json(result, &job->read) || !job->read.event.kind) {
		fault = "an event is damaged";
	} else {
		move_time(job, node, result);
		job->speaker = node;
		job->read.event.seq = ++job->seq;
		json_object_object_add(result, "seq", json_int((int64_t)job->seq));
		json_object_object_add(result, "host", json_text(node->host));
		return true;
	}
	if (fault)
		front_reject(job->front, node, fault);
	return false;
}

static struct json_object *job_next(struct stream *stream)
{
	struct job_stream *job = (struct job_stream *)stream;
	struct node *node;
	for (struct json_object *result; (result = front_next(job->front, &node));) {
		if (take(job, node, result))
			return result;
		json_object_put(result);
	}
	tell_failures(job);
	return NULL;
}

static const struct latt_event *job_next_event(struct stream *stream)
{
	struct job_stream *job = (struct job_stream *)stream;
	json_object_put(job->event);
	job->event = job_next(stream);
	if (!job->event)
		return NULL;
	// Only JSON has a `host` to tell apart two processes with one id.
	cast_take(job->cast, job->speaker->index, &job->read.event);
	return &job->read.event;
}

static void job_stop(struct stream *stream)
{
	front_stop(((struct job_stream *)stream)->front);
}

static bool job_has_ended(const struct stream *stream)
{
	return front_has_ended(((const struct job_stream *)stream)->front);
}

static struct json_object *job_close(struct stream *stream)
{
	struct job_stream *job = (struct job_stream *)stream;
	job_stop(stream);
	struct node *node;
	for (struct json_object *unread; (unread = front_wait(job->front, &node));) {
		take(job, node, unread);
		json_object_put(unread);
	}
	*job->outcome = front_close(job->front);
	if (*job->outcome != EXIT_USAGE)
		tell_failures(job);
	struct json_object *all = replies_finish(&job->ends, job->failures, false);
	json_object_put(job->failures);
	json_object_put(job->event);
	cast_destroy(job->cast);
	free(job);
	return all;
}

enum exit_status job_stream_begin(const struct command *command, struct front *front,
				  enum exit_status *outcome_ret, struct stream **ret)
{
	struct job_stream *job = allocate(sizeof(*job));
	*job = (struct job_stream){
		{ front_fd(front), job_next, job_next_event, job_stop, job_has_ended, job_close },
		front,
		outcome_ret,
		trace_clock_now(),
		.cast = cast_create(NULL, 0),
		.failures = json_object_get(front_failures(front)),
	};
	replies_init(&job->ends, NULL);
	struct node *node;
	for (struct json_object *result; !job->has_begun && (result = front_wait(front, &node));) {
		if (take(job, node, result))
			front_reject(front, node, "an event came before its stream began");
		json_object_put(result);
	}
	if (job->has_begun) {
		*ret = &job->stream;
		return EXIT_DONE;
	}
	AUTO_JSON struct json_object *all = job_close(&job->stream);
	if (*outcome_ret == EXIT_USAGE)
		return EXIT_USAGE;
	return gather_status(all) ? EXIT_FAILED : targets_none(command);
}
