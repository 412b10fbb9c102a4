#include "daemon/hub/streams.h"

#include <string.h>

#include "daemon/hub/journal.h"
#include "daemon/hub/peer.h"
#include "daemon/hub/quotas.h"
#include "daemon/hub/saved.h"
#include "daemon/rules/rules.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_FAILURES 5
#define FIRST_PAUSE_US 20000U
#define LONGEST_PAUSE_US 2000000U
// Each generation's events are numbered far beyond the last one's, so no `since` is mistaken.
#define GENERATION_SEQS 1000000000000LL

static bool is_persistent(const struct hub_stream *stream)
{
	return json_member_int(stream->parameters, "persist");
}

static void remove_stream(struct hub *hub, struct hub_stream *stream)
{
	TAILQ_REMOVE(&hub->streams, stream, link);
	if (stream->worker)
		worker_release(stream->worker);
	identity_deinit(&stream->owner);
	json_object_put(stream->parameters);
	free(stream->rule);
	free(stream);
}

static void forget(struct hub *hub, struct hub_stream *stream)
{
	if (is_persistent(stream))
		saved_remove(hub, stream);
	pid_t ruled = stream->rule ? stream->pid : 0;
	remove_stream(hub, stream);
	if (ruled)
		rules_take_change(hub, ruled);
}

static struct json_object *hand_to_worker(struct hub *hub, struct hub_stream *stream,
					  struct order *order)
{
	struct json_object *failure =
		workers_get(hub, &stream->owner, stream->pid, &stream->worker);
	if (!stream->worker)
		return failure;
	worker_hold(stream->worker);
	stream->pid = stream->worker->target;
	int64_t start_time = saved_start_time(stream->pid);
	if (!start_time && !peer_has_exited(stream->worker->target_pidfd))
		return reply_failure(
			LATT_ERROR_SYSTEM,
			"the daemon cannot read about process %d in /proc; try again, or "
			"raise its limits",
			stream->pid);
	if (order->restore && start_time != stream->start_time)
		return reply_failure(LATT_ERROR_NO_PROCESS, "process %d has exited", stream->pid);
	stream->start_time = start_time;
	stream->generation = stream->worker->generation =
		GREATER(stream->generation, stream->worker->generation);
	order->stream = stream->id;
	order->first_seq = stream->generation * GENERATION_SEQS + 1;
	// Saved first: if we die now, its tools may go in all the same.
	if (is_persistent(stream) && !saved_write(hub, stream))
		return reply_failure(
			LATT_ERROR_SYSTEM,
			"the daemon cannot write in its state directory (%s); tell its operator",
			strerror(errno));
	return orders_give(stream->worker, order);
}

struct json_object *streams_start(struct hub *hub, struct order *order,
				  const struct identity *identity)
{
	struct json_object *failure = quotas_check_stream(hub, order, identity);
	if (failure)
		return failure;
	struct hub_stream *stream = malloc(sizeof(*stream));
	if (!stream)
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	*stream = (struct hub_stream){ .id = hub->last_stream = hub->last_stream % INT32_MAX + 1,
				       .method = order->method,
				       .parameters = json_object_get(order->parameters),
				       .rule = order->rule ? strdup(order->rule) : NULL,
				       .pid = (pid_t)json_member_int(order->parameters, "pid") };
	TAILQ_INSERT_TAIL(&hub->streams, stream, link);
	failure = identity_copy(identity, &stream->owner)
			  ? hand_to_worker(hub, stream, order)
			  : reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	if (failure)
		forget(hub, stream);
	return failure;
}

void streams_rename_rule(struct hub *hub, struct hub_stream *stream, const char *rule)
{
	char *copy = strcmp(stream->rule, rule) ? strdup(rule) : NULL;
	if (!copy)
		return;
	free(stream->rule);
	stream->rule = copy;
	saved_write(hub, stream);
}

// A user's own daemon has only that user's rules.
static bool may_see(const struct hub *hub, const struct identity *identity,
		    const struct hub_stream *stream)
{
	return identity_covers(identity, &stream->owner) ||
	       (stream->rule && hub->identity.uids[1] && identity_covers(identity, &hub->identity));
}

static struct hub_stream *find(const struct hub *hub, int64_t id)
{
	struct hub_stream *stream;
	TAILQ_FOREACH (stream, &hub->streams, link)
		if (stream->id == id)
			break;
	return stream;
}

// Another user's is as good as none.
struct json_object *streams_pass_order(struct hub *hub, const struct order *order,
				       const struct identity *identity)
{
	int64_t id = json_member_int(order->parameters, "id");
	const struct hub_stream *stream = find(hub, id);
	if (!stream || !may_see(hub, identity, stream))
		return reply_no_stream(id);
	if (!stream->worker)
		return reply_failure(LATT_ERROR_BUSY,
				     "stream %ld is waiting for a worker, and the daemon's journal "
				     "says why; try again",
				     id);
	return orders_give(stream->worker, order);
}

void streams_end(struct hub_stream *stream)
{
	AUTO_JSON struct json_object *parameters = json_object_new_object();
	json_add(parameters, "id", json_int(stream->id));
	struct order order = { .method = method_find("End"),
			       .parameters = parameters,
			       .rule = stream->rule };
	AUTO_JSON struct json_object *failure = orders_give(stream->worker, &order);
	if (failure)
		orders_journal(&order, failure);
}

struct json_object *streams_list(const struct hub *hub, const struct identity *identity)
{
	struct json_object *reply = json_object_new_object();
	struct json_object *list = json_add(reply, "streams", json_object_new_array());
	const struct hub_stream *stream;
	TAILQ_FOREACH (stream, &hub->streams, link) {
		if (!may_see(hub, identity, stream))
			continue;
		struct json_object *object = json_append_object(list);
		json_add(object, "id", json_int(stream->id));
		json_add(object, "method", json_text(stream->method->name));
		json_add(object, "pid", json_int(stream->pid));
		json_add(object, "uid", json_int(stream->owner.uids[1]));
		json_add(object, "state",
			 json_text(stream->ended  ? "ended"
				   : stream->open ? "open"
						  : "opening"));
		json_add(object, "persist", json_object_new_boolean(is_persistent(stream)));
		json_add(object, "rule", json_text(stream->rule));
		json_add(object, "parameters", json_object_get(stream->parameters));
	}
	return reply;
}

void streams_take_news(struct worker *worker, struct json_object *message)
{
	struct hub *hub = worker->hub;
	struct hub_stream *stream = find(hub, json_member_int(message, "stream"));
	const char *state = json_member_text(message, "state");
	if (!stream || stream->worker != worker || !state)
		return;
	if (strcmp(state, "open") == 0) {
		stream->open = true;
		stream->failures = 0;
		if (stream->rule)
			rules_take_change(hub, stream->pid);
	} else if (strcmp(state, "ended") == 0 && !stream->rule) {
		stream->ended = true;
		saved_remove(hub, stream);
	} else {
		forget(hub, stream);
	}
}

void streams_abandon(struct worker *worker)
{
	struct hub *hub = worker->hub;
	for (struct hub_stream *stream = TAILQ_FIRST(&hub->streams), *next; stream; stream = next) {
		next = TAILQ_NEXT(stream, link);
		if (stream->worker != worker)
			continue;
		stream->worker = NULL;
		stream->open = false;
		stream->generation++;
		if (!is_persistent(stream) || stream->ended) {
			forget(hub, stream);
		} else if (++stream->failures > MAX_FAILURES) {
			journal(LOG_WARNING, &(struct journal_fields){ .target = stream->pid },
				"giving up on stream %ld, whose workers keep dying; remove any "
				"tools of it with 'lateattach detach %d'",
				stream->id, stream->pid);
			forget(hub, stream);
		}
	}
}

// Returns false if it must wait. To forget it would leave its tools to nobody, so only the end of
// its process is final.
static bool restore(struct hub *hub, struct hub_stream *stream)
{
	struct order order = { .method = stream->method,
			       .parameters = stream->parameters,
			       .rule = stream->rule,
			       .stream = stream->id,
			       .restore = true };
	AUTO_JSON struct json_object *failure = hand_to_worker(hub, stream, &order);
	if (!failure) {
		stream->waiting = false;
		return true;
	}
	if (reply_failed_with(failure, LATT_ERROR_NO_PROCESS)) {
		orders_journal(&order, failure);
		forget(hub, stream);
		return true;
	}
	if (stream->worker)
		worker_release(stream->worker);
	stream->worker = NULL;
	if (!stream->waiting)
		journal(LOG_NOTICE, &(struct journal_fields){ .target = stream->pid },
			"stream %ld waits for a worker: %s", stream->id,
			json_member_text(failure, "message"));
	stream->waiting = true;
	return false;
}

void streams_restore(struct hub *hub)
{
	bool done = true;
	for (struct hub_stream *stream = TAILQ_FIRST(&hub->streams), *next; stream; stream = next) {
		next = TAILQ_NEXT(stream, link);
		if (!stream->worker)
			done &= restore(hub, stream);
	}
	uint64_t doubled_us = GREATER(2 * hub->restore_pause_us, FIRST_PAUSE_US);
	hub->restore_pause_us = done ? 0 : LESSER(doubled_us, LONGEST_PAUSE_US);
	if (done)
		return;
	sd_event_source_set_time_relative(hub->restore_timer, hub->restore_pause_us);
	sd_event_source_set_enabled(hub->restore_timer, SD_EVENT_ONESHOT);
}

static int on_restore_timer(sd_event_source *source, uint64_t now_us, void *hub)
{
	streams_restore(hub);
	return 0;
}

// The timer is made now, since it will be needed when descriptors may have run out.
bool streams_init(struct hub *hub)
{
	return sd_event_add_time(hub->event, &hub->restore_timer, CLOCK_MONOTONIC, UINT64_MAX,
				 FIRST_PAUSE_US, on_restore_timer, hub) >= 0;
}

void streams_deinit(struct hub *hub)
{
	while (!TAILQ_EMPTY(&hub->streams))
		remove_stream(hub, TAILQ_FIRST(&hub->streams));
	sd_event_source_disable_unref(hub->restore_timer);
}
