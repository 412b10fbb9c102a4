#include "daemon/worker/call.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include "daemon/service/reply.h"
#include "daemon/worker/memory.h"
#include "daemon/worker/opening.h"
#include "daemon/worker/subscriber.h"
#include "daemon/worker/worker.h"
#include "libattach/base/clock.h"

// How long the last events of a persistent stream stay to be had, once it has ended by itself.
#define LINGER_MS (10 * 60 * 1000)

struct job {
	struct json_object *order, *parameters;
	const struct method *method;
	struct stream *stream; // The one that it is to make, or NULL.
	struct outlet outlet;
	bool done;
};

static struct json_object *about_call(const struct job *job, const char *what)
{
	struct json_object *message = json_object_new_object();
	json_add(message, "call", json_int(json_member_int(job->order, "call")));
	json_add(message, what, json_object_new_boolean(true));
	return message;
}

// The hub hears first, so that nothing which a client knows of is missing from the journal.
static void answer(struct job *job, struct json_object *reply, bool continues)
{
	if (service_failed(reply) || job->method->code) {
		struct json_object *message = about_call(job, "answered");
		json_add(message, "error", json_text(json_member_text(reply, "error")));
		json_add(message, "message", json_text(json_member_text(reply, "message")));
		worker_tell_hub(message);
	}
	outlet_add_reply(&job->outlet, reply, continues);
}

static void give_client_back(struct job *job)
{
	if (job->done)
		return;
	job->done = true;
	worker_tell_hub(about_call(job, "last"));
	outlet_flush(&job->outlet, -1);
	struct json_object *message = about_call(job, "done");
	json_add(message, "broken", json_object_new_boolean(job->outlet.gone));
	outlet_deinit(&job->outlet);
	worker_tell_hub(message);
}

// The load is in the journal before the stream is listed as open, and the reply goes out after
// both.
static void announce(struct job *job, struct json_object *reply, bool continues)
{
	json_add(reply, "id", json_int(job->stream->id));
	answer(job, reply, continues);
	stream_tell_hub(job->stream, "open");
}

// The client's pace is the reader's, so the channel's own bound and its `exact` mode hold as they
// do without a daemon. A stop takes effect at once, however slowly the client reads.
static struct json_object *pass_through(struct job *job, struct service_stream *source)
{
	struct outlet *outlet = &job->outlet;
	int stop = job->stream->wake;
	for (bool flushed = true; !outlet->gone;) {
		if (stop >= 0 && poll(&(struct pollfd){ stop, POLLIN }, 1, 0) > 0) {
			service_stream_stop(source);
			stop = -1;
		}
		bool drained = false;
		while (flushed && !drained && !outlet_is_full(outlet)) {
			struct json_object *event = service_stream_next(source);
			drained = !event;
			if (event)
				outlet_add_event(outlet, event);
		}
		flushed = outlet_flush(outlet, stop);
		if (drained && service_stream_has_ended(source))
			break;
		if (drained && flushed)
			outlet_wait(outlet, service_stream_fd(source), stop);
	}
	struct json_object *end = service_stream_close(source);
	if (service_failed(end))
		return end;
	struct json_object *reply = json_object_new_object();
	json_add(reply, "end", end);
	return reply;
}

static void close_stream(struct job *job, struct json_object *last_reply)
{
	stream_tell_hub(job->stream, "closed");
	if (last_reply)
		outlet_add_reply(&job->outlet, last_reply, false);
}

static void call_service(struct job *job)
{
	struct service_stream *source;
	struct json_object *reply =
		service_call_to_print(job->method->name, job->parameters, &source);
	if (source && job->stream) {
		announce(job, reply, true);
		close_stream(job, pass_through(job, source));
		return;
	}
	// With `keep` there is nothing to follow.
	if (source)
		json_object_put(service_stream_close(source));
	if (job->stream)
		close_stream(job, NULL);
	answer(job, reply, false);
}

static void hold(struct stream *stream)
{
	pthread_mutex_lock(&worker_lock);
	while (!stream->feed->end && stream->end_seq == INT64_MAX)
		pthread_cond_wait(&stream->feed->changed, &worker_lock);
	stream->holds_tools = false;
	pthread_mutex_unlock(&worker_lock);
	stream_tell_hub(stream, "ended");
	poll(&(struct pollfd){ stream->wake, POLLIN }, 1, LINGER_MS);
}

static void call_through_feed(struct job *job)
{
	bool persist = json_member_int(job->parameters, "persist");
	struct opening opening = { job->method, job->parameters,
				   json_member_int(job->order, "first_seq"),
				   json_member_int(job->order, "restore") };
	struct json_object *reply = opening_run(&opening, job->stream), *end = NULL;
	if (service_failed(reply)) {
		close_stream(job, NULL);
		answer(job, reply, false);
		return;
	}
	announce(job, reply, !persist);
	if (persist) {
		give_client_back(job);
		hold(job->stream);
	} else {
		end = subscriber_run(job->stream, &job->outlet, opening.since, 0);
	}
	stream_stop(job->stream);
	close_stream(job, end);
}

static struct json_object *about_stream(const struct stream *stream)
{
	struct json_object *reply = json_object_new_object();
	json_add(reply, "id", json_int(stream->id));
	json_add(reply, "pid", json_int(worker_target));
	return reply;
}

static void subscribe(struct job *job, struct stream *stream, bool has_feed)
{
	struct json_object *failure =
		has_feed ? worker_check_rights()
			 : reply_failure(
				   LATT_ERROR_UNSUPPORTED,
				   "stream %ld goes straight to its client, and has no history; "
				   "start one with persist",
				   stream->id);
	if (failure) {
		answer(job, failure, false);
		return;
	}
	int64_t since = json_member_int(job->parameters, "since");
	bool fresh =
		!json_member(job->parameters, "since") || !subscriber_can_resume(stream, since);
	struct json_object *reply = about_stream(stream);
	int64_t subscription = json_member_int(job->order, "call");
	json_add(reply, "subscription", json_int(subscription));
	json_add(reply, "fresh", json_object_new_boolean(fresh));
	answer(job, reply, true);
	outlet_add_reply(
		&job->outlet,
		subscriber_run(stream, &job->outlet, fresh ? FRESH_REPLAY : since, subscription),
		false);
}

static void end(struct job *job, struct stream *stream, bool holds_tools)
{
	struct json_object *failure = holds_tools ? opening_release_tools() : NULL;
	if (!failure)
		stream_stop(stream);
	// It is off the list by the time that the caller hears, though its clients may be reading
	// on.
	if (!failure)
		stream_tell_hub(stream, "closed");
	answer(job, failure ? failure : about_stream(stream), false);
}

static void unsubscribe(struct job *job, struct stream *stream, bool has_feed)
{
	int64_t subscription = json_member_int(job->parameters, "subscription");
	answer(job,
	       has_feed && subscriber_stop(stream, subscription)
		       ? about_stream(stream)
		       : reply_failure(LATT_ERROR_NOT_FOUND,
				       "stream %ld has no subscription %ld; it may have ended",
				       stream->id, subscription),
	       false);
}

static void call_on_stream(struct job *job)
{
	int64_t id = json_member_int(job->parameters, "id");
	struct stream *stream = stream_find(id);
	pthread_mutex_lock(&worker_lock);
	bool has_feed = stream && stream->feed, holds_tools = has_feed && stream->holds_tools;
	bool opening = stream && stream->opening, failed = stream && stream->stopped && !has_feed;
	pthread_mutex_unlock(&worker_lock);
	if (!stream || failed)
		answer(job, reply_no_stream(id), false);
	else if (opening)
		answer(job,
		       reply_failure(LATT_ERROR_BUSY,
				     "stream %ld is still opening, as when its process is stopped; "
				     "try again",
				     id),
		       false);
	else if (strcmp(job->method->name, "Subscribe") == 0)
		subscribe(job, stream, has_feed);
	else if (json_member(job->parameters, "subscription"))
		unsubscribe(job, stream, has_feed);
	else
		end(job, stream, holds_tools);
	stream_release(stream);
}

static bool needs_feed(const struct job *job)
{
	return json_member_int(job->order, "stream") &&
	       (json_member_int(job->parameters, "persist") || job->method->traits & METHOD_SHARED);
}

static void *run(void *context)
{
	struct job *job = context;
	int64_t began_ns = clock_now_ns();
	if (!job->method->run)
		call_on_stream(job);
	else if (needs_feed(job))
		call_through_feed(job);
	else
		call_service(job);
	give_client_back(job);
	stream_release(job->stream);
	json_object_put(job->order);
	free(job);
	memory_after_call(clock_now_ns() - began_ns);
	return NULL;
}

// The stream is made here, in the order of the hub's messages, so that the next can name it.
void call_begin(struct json_object *order, int client)
{
	struct job *job = worker_allocate(sizeof(*job));
	int64_t id = json_member_int(order, "stream");
	*job = (struct job){ order, json_member(order, "parameters"),
			     method_find(json_member_text(order, "method")) };
	job->stream = id ? stream_create(id, needs_feed(job)) : NULL;
	outlet_init(&job->outlet, client);
	worker_start_thread(run, job);
}
