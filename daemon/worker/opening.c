#include "daemon/worker/opening.h"

#include <poll.h>
#include <string.h>

#include "daemon/control.h"
#include "daemon/service/methods/watch.h"
#include "daemon/service/reply.h"
#include "daemon/worker/subscriber.h"
#include "daemon/worker/worker.h"
#include "libattach/base/tool_name.h"
#include "proto/macros.h"

#define SEED_PATIENCE_MS 5000
#define FIRST_PAUSE_MS 20
#define LONGEST_PAUSE_MS 2000

static struct json_object *for_target(void)
{
	struct json_object *request = json_object_new_object();
	json_add(request, "pid", json_int(worker_target));
	return request;
}

// Leaves out what does not change the events that come, or is applied to each client by itself.
static struct json_object *essence_of(struct json_object *parameters)
{
	struct json_object *copy = NULL, *essence = for_target();
	json_object_deep_copy(parameters, &copy, NULL);
	json_object_object_foreach (copy, key, value) {
		bool unset = !value || (json_object_is_type(value, json_type_boolean) &&
					!json_object_get_boolean(value));
		if (!unset && strcmp(key, "pid") != 0 && strcmp(key, "persist") != 0 &&
		    strcmp(key, "events") != 0)
			json_object_object_add(essence, key, json_object_get(value));
	}
	json_object_put(copy);
	return essence;
}

static struct json_object *share_or_open(struct opening *opening, struct feed **ret)
{
	AUTO_JSON struct json_object *request = essence_of(opening->parameters);
	struct json_object *key = essence_of(opening->parameters);
	json_object_object_del(key, "timeout_ms");
	json_object_object_del(key, "birth");
	struct json_object *reply = worker_check_rights();
	*ret = reply ? NULL : feed_share(opening->method->name, key);
	struct service_stream *source = NULL;
	if (!reply)
		reply = *ret ? for_target() : service_call(opening->method->name, request, &source);
	if (!source) {
		json_object_put(key);
		return reply;
	}
	*ret = feed_create(source, opening->method->name, key, opening->first_seq);
	opening->since = opening->first_seq - 1;
	feed_start(*ret);
	return reply;
}

static struct json_object *read_on(const struct opening *opening, struct service_stream **ret)
{
	AUTO_JSON struct json_object *request = essence_of(opening->parameters);
	json_object_object_del(request, "tools");
	json_object_object_del(request, "keep");
	return service_call(opening->method->name, request, ret);
}

static struct json_object *keep(const struct opening *opening)
{
	AUTO_JSON struct json_object *request = essence_of(opening->parameters);
	json_object_object_add(request, "keep", json_object_new_boolean(true));
	struct service_stream *source;
	struct json_object *reply = service_call(opening->method->name, request, &source);
	if (source)
		json_object_put(service_stream_close(source));
	return reply;
}

// Their replay went to an earlier worker. The agent gives the same ids to a second `events` tool,
// so that can stand in; any other tool may not run twice.
static bool seed_from(struct feed *feed, const char *tool)
{
	if (strcmp(tool, "events") != 0 && strncmp(tool, "events:", strlen("events:")) != 0)
		return false;
	AUTO_JSON struct json_object *request = for_target();
	// An option makes it a tool of its own, and not a wish to read on. What this one adds is
	// left out again below.
	bool is_plain = !strchr(tool, ':');
	json_object_array_add(json_add(request, "tools", json_object_new_array()),
			      json_text(is_plain ? "events:ours" : tool));
	struct service_stream *source;
	json_object_put(service_call("Attach", request, &source));
	bool whole = false;
	while (source && !whole && !service_stream_has_ended(source)) {
		struct json_object *event = service_stream_next(source);
		whole = event && strcmp(json_member_text(event, "event"), "replay_end") == 0;
		if (is_plain && json_member_int(event, "ours"))
			json_object_put(event);
		else if (event)
			feed_seed(feed, event);
		else if (!poll(&(struct pollfd){ service_stream_fd(source), POLLIN }, 1,
			       SEED_PATIENCE_MS))
			break;
	}
	if (source)
		json_object_put(service_stream_close(source));
	return whole;
}

static void seed(const struct opening *opening, struct feed *feed)
{
	bool whole = json_count(json_member(opening->parameters, "tools"));
	FOR_EACH_JSON (tool, json_member(opening->parameters, "tools"))
		whole &= seed_from(feed, json_object_get_string(tool));
	if (!whole)
		feed_seed(feed,
			  json_from_event(&(struct latt_event){
				  LATT_EVENT_REPLAY_END, .time_ns = LATT_UNKNOWN,
				  .pid = worker_target,
				  .replay_end.incomplete = "what the tools sent before the daemon "
							   "last took them up is gone" }));
}

// A rule's tools may be in already, from a daemon whose state has been lost. Their options cannot
// be known, so they make way.
static struct json_object *clear_and_read_on(const struct opening *opening,
					     struct service_stream *source,
					     struct service_stream **ret)
{
	json_object_put(service_stream_close(source));
	FOR_EACH_JSON (tool, json_member(opening->parameters, "tools")) {
		char name[TOOL_NAME_SIZE];
		tool_name_of(json_object_get_string(tool), name);
		AUTO_JSON struct json_object *request = for_target();
		json_add(request, "tool", json_text(name));
		json_add(request, "kept", json_object_new_boolean(true));
		struct json_object *reply = service_call("Detach", request, NULL);
		*ret = NULL;
		if (service_failed(reply) && !reply_failed_with(reply, LATT_ERROR_NOT_FOUND))
			return reply;
		json_object_put(reply);
	}
	return read_on(opening, ret);
}

// Kept tools survive us. They have one reader, so we become that before we start any.
static struct json_object *keep_and_read_on(struct opening *opening, struct feed **ret)
{
	struct service_stream *source;
	struct json_object *reply = read_on(opening, &source);
	bool starts = !opening->restore && json_count(json_member(opening->parameters, "tools"));
	if (starts && source && worker_is_for_rule) {
		json_object_put(reply);
		reply = clear_and_read_on(opening, source, &source);
	}
	if (starts && (source || reply_failed_with(reply, LATT_ERROR_NOT_FOUND))) {
		json_object_put(reply);
		reply = keep(opening);
	}
	if (!service_failed(reply) && !source) {
		AUTO_JSON struct json_object *reading = read_on(opening, &source);
		if (!source) {
			json_object_put(reply);
			return json_object_get(reading);
		}
	}
	if (service_failed(reply)) {
		if (source)
			json_object_put(service_stream_close(source));
		return reply;
	}
	*ret = feed_create(source, opening->method->name, NULL, opening->first_seq);
	if (!starts)
		seed(opening, *ret);
	feed_start(*ret);
	return reply;
}

static struct json_object *try_once(struct opening *opening, struct feed **ret)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	opening->since = FRESH_REPLAY;
	pthread_mutex_lock(&one_at_a_time);
	struct json_object *reply = opening->method->traits & METHOD_SHARED
					    ? share_or_open(opening, ret)
					    : keep_and_read_on(opening, ret);
	pthread_mutex_unlock(&one_at_a_time);
	return reply;
}

// To give up on a stream that is being restored would leave its tools to nobody. Its process may
// be stopped just now, or the last worker may not have quite gone.
static struct json_object *try_patiently(struct opening *opening, struct feed **ret)
{
	for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = LESSER(2 * pause_ms, LONGEST_PAUSE_MS)) {
		struct json_object *reply = try_once(opening, ret);
		if (!opening->restore ||
		    !(reply_failed_with(reply, LATT_ERROR_BUSY) ||
		      reply_failed_with(reply, LATT_ERROR_TIMEOUT)) ||
		    poll(&(struct pollfd){ TARGET_FD, POLLIN }, 1, pause_ms) > 0)
			return reply;
		json_object_put(reply);
	}
}

struct json_object *opening_run(struct opening *opening, struct stream *stream)
{
	struct schema_kinds unwanted;
	struct feed *feed = NULL;
	struct json_object *reply = watch_read_unwanted(opening->parameters, &unwanted);
	if (!reply)
		reply = try_patiently(opening, &feed);
	stream->holds_tools = feed && !(opening->method->traits & METHOD_SHARED);
	stream_use(stream, feed, &unwanted);
	return reply;
}

struct json_object *opening_release_tools(void)
{
	AUTO_JSON struct json_object *request = for_target();
	json_add(request, "kept", json_object_new_boolean(true));
	struct json_object *reply = service_call("Detach", request, NULL);
	if (service_failed(reply) && !reply_failed_with(reply, LATT_ERROR_NOT_FOUND) &&
	    !reply_failed_with(reply, LATT_ERROR_NO_PROCESS))
		return reply;
	json_object_put(reply);
	return NULL;
}
