#include "daemon/worker/subscriber.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/worker/worker.h"
#include "proto/macros.h"

struct subscriber {
	struct stream *stream;
	struct feed *feed;
	struct outlet *outlet;
	bool own_numbers;
	struct picture told; // Only with `own_numbers`.
	struct listener listener;
	int64_t cursor;
	int64_t events, lost;
};

static bool can_resume(const struct feed *feed, int64_t since)
{
	return since >= feed->oldest - 1 && since < feed->head;
}

bool subscriber_can_resume(const struct stream *stream, int64_t since)
{
	pthread_mutex_lock(&worker_lock);
	feed_sync(stream->feed);
	bool can = can_resume(stream->feed, since);
	pthread_mutex_unlock(&worker_lock);
	return can;
}

static void tell(struct subscriber *subscriber, struct entry *entry, int64_t seq)
{
	if (subscriber->own_numbers)
		picture_apply(&subscriber->told, entry);
	if (subscriber->stream->unwanted.has[entry->kind])
		return;
	subscriber->events++;
	if (entry->lost < 0 ||
	    __builtin_add_overflow(subscriber->lost, entry->lost, &subscriber->lost))
		subscriber->lost = INT64_MAX;
	outlet_add_event_text(subscriber->outlet,
			      subscriber->own_numbers ? subscriber->events : seq, entry->members);
}

// Takes the entry, which may be NULL.
static void tell_made_up(struct subscriber *subscriber, struct entry *entry)
{
	if (entry)
		tell(subscriber, entry, LATT_UNKNOWN);
	entry_release(entry);
}

static void tell_loss(struct subscriber *subscriber, int64_t count)
{
	struct json_object *event =
		json_from_event(&(struct latt_event){ LATT_EVENT_LOST, .time_ns = LATT_UNKNOWN,
						      .pid = worker_target, .lost.count = count });
	if (!subscriber->own_numbers)
		json_add(event, "fresh", json_object_new_boolean(true));
	tell_made_up(subscriber, entry_create(event));
}

static void release_all(struct entry **entries, size_t count)
{
	FOR_EACH (entry, entries, count)
		entry_release(*entry);
	free(entries);
}

static void tell_deaths(struct subscriber *subscriber)
{
	size_t count;
	struct entry **entries = picture_list(&subscriber->told, &count);
	for (size_t i = count; i--;)
		if (!picture_has(&subscriber->feed->picture, entries[i]))
			tell_made_up(subscriber, entry_as_death(entries[i]));
	release_all(entries, count);
}

// Only a replay's last event has a number to resume from.
static void replay(struct subscriber *subscriber)
{
	const struct feed *feed = subscriber->feed;
	size_t count, ends = 0;
	struct entry **entries = picture_list(&feed->picture, &count);
	FOR_EACH (entry, entries, count) {
		ends += (*entry)->kind == LATT_EVENT_REPLAY_END;
		if ((*entry)->kind != LATT_EVENT_REPLAY_END &&
		    !picture_has(&subscriber->told, *entry))
			tell_made_up(subscriber, entry_as_replayed(*entry));
	}
	FOR_EACH (entry, entries, count)
		if ((*entry)->kind == LATT_EVENT_REPLAY_END)
			tell(subscriber, *entry, --ends ? LATT_UNKNOWN : feed->head - 1);
	release_all(entries, count);
}

static void catch_up(struct subscriber *subscriber, bool is_new)
{
	struct feed *feed = subscriber->feed;
	if (!is_new)
		tell_loss(subscriber, feed->head - subscriber->cursor);
	struct entry *fate = feed->fate;
	if (fate && (is_new ? feed->end != NULL : fate->seq >= subscriber->cursor))
		tell(subscriber, fate, LATT_UNKNOWN);
	tell_deaths(subscriber);
	replay(subscriber);
	subscriber->cursor = feed->head;
}

static bool is_finished(const struct subscriber *subscriber)
{
	const struct feed *feed = subscriber->feed;
	return subscriber->cursor >=
		       LESSER(subscriber->stream->end_seq, subscriber->listener.end_seq) ||
	       (feed->end && subscriber->cursor == feed->head);
}

// Returns true if there may be more at once.
static bool fill(struct subscriber *subscriber)
{
	const struct feed *feed = subscriber->feed;
	if (subscriber->cursor < feed->oldest)
		catch_up(subscriber, false);
	while (subscriber->cursor < feed->head && !is_finished(subscriber)) {
		if (outlet_is_full(subscriber->outlet))
			return true;
		struct entry *entry = feed->history[subscriber->cursor++ % HISTORY_EVENTS];
		tell(subscriber, entry, entry->seq);
	}
	return false;
}

// The feed has its end only once the probes are out, which is a while after its last process.
static bool has_seen_last_exit(const struct subscriber *subscriber)
{
	const struct feed *feed = subscriber->feed;
	return feed->fate && feed->fate->kind == LATT_EVENT_PROCESS_EXIT &&
	       feed->fate->seq < subscriber->cursor && picture_is_empty(&feed->picture);
}

// The feed's own end is shared, so nothing of it may outlast the lock.
static struct json_object *make_end(const struct subscriber *subscriber)
{
	struct json_object *own = subscriber->feed->end, *reply = NULL;
	if (service_failed(own)) {
		json_object_deep_copy(own, &reply, NULL);
		return reply;
	}
	reply = json_object_new_object();
	struct json_object *end = json_add(reply, "end", json_object_new_object());
	json_add(end, "pid", json_int(worker_target));
	json_add(end, "events", json_int(subscriber->events));
	json_add(end, "lost", json_int(subscriber->lost));
	bool left = subscriber->listener.end_seq != INT64_MAX &&
		    (!own || subscriber->cursor < subscriber->feed->head);
	const char *ended_by = own				? json_member_text(own, "ended_by")
			       : has_seen_last_exit(subscriber) ? "exit"
								: "stop";
	json_add(end, "ended_by", json_text(left ? "unsubscribe" : ended_by));
	return reply;
}

struct json_object *subscriber_run(struct stream *stream, struct outlet *outlet, int64_t since,
				   int64_t subscription)
{
	struct feed *feed = stream->feed;
	struct subscriber subscriber = { stream, feed, outlet, !subscription, .cursor = since + 1 };
	struct listener *listener = &subscriber.listener;
	picture_init(&subscriber.told);
	pthread_mutex_lock(&worker_lock);
	*listener = (struct listener){ worker_make_eventfd(), subscription, INT64_MAX,
				       feed->listeners };
	feed->listeners = listener;
	if (since == FRESH_REPLAY) {
		feed_sync(feed);
		catch_up(&subscriber, true);
	}
	while (!outlet->gone && !is_finished(&subscriber)) {
		eventfd_read(listener->eventfd, &(eventfd_t){ 0 });
		bool more = fill(&subscriber) || is_finished(&subscriber);
		pthread_mutex_unlock(&worker_lock);
		outlet_flush(outlet, -1);
		if (!more)
			outlet_wait(outlet, listener->eventfd, -1);
		pthread_mutex_lock(&worker_lock);
	}
	struct listener **link = &feed->listeners;
	while (*link != listener)
		link = &(*link)->next;
	*link = listener->next;
	struct json_object *end = make_end(&subscriber);
	picture_deinit(&subscriber.told);
	pthread_mutex_unlock(&worker_lock);
	close(listener->eventfd);
	return end;
}

bool subscriber_stop(const struct stream *stream, int64_t subscription)
{
	pthread_mutex_lock(&worker_lock);
	int64_t head = feed_sync(stream->feed);
	struct listener *listener = stream->feed->listeners;
	while (listener && (!subscription || listener->subscription != subscription))
		listener = listener->next;
	if (listener) {
		listener->end_seq = head;
		eventfd_write(listener->eventfd, 1);
	}
	pthread_mutex_unlock(&worker_lock);
	return listener;
}
