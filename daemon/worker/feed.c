#include "daemon/worker/feed.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/worker/worker.h"
#include "proto/macros.h"

#define BATCH_EVENTS 256
// A source may never run dry. None holds a backlog as long as this.
#define MAX_BACKLOG_EVENTS (4 * (size_t)HISTORY_EVENTS)

static struct feed *feeds;

struct feed *feed_create(struct service_stream *source, const char *method,
			 struct json_object *request, int64_t first_seq)
{
	struct feed *feed = worker_allocate(sizeof(*feed));
	feed->references = 2; // Its user's, and its thread's.
	feed->users = 1;
	feed->method = method;
	feed->request = request;
	feed->oldest = feed->head = first_seq;
	feed->source = source;
	feed->wake = worker_make_eventfd();
	picture_init(&feed->picture);
	pthread_cond_init(&feed->changed, NULL);
	pthread_mutex_lock(&worker_lock);
	feed->next = feeds;
	feeds = feed;
	pthread_mutex_unlock(&worker_lock);
	return feed;
}

static void forget_oldest(struct feed *feed)
{
	struct entry *entry = feed->history[feed->oldest++ % HISTORY_EVENTS];
	feed->bytes -= entry->size;
	entry_release(entry);
}

void feed_release(struct feed *feed)
{
	if (--feed->references)
		return;
	struct feed **link = &feeds;
	while (*link != feed)
		link = &(*link)->next;
	*link = feed->next;
	while (feed->oldest < feed->head)
		forget_oldest(feed);
	picture_deinit(&feed->picture);
	entry_release(feed->fate);
	json_object_put(feed->request);
	json_object_put(feed->end);
	pthread_cond_destroy(&feed->changed);
	close(feed->wake);
	free(feed);
}

struct feed *feed_share(const char *method, struct json_object *request)
{
	pthread_mutex_lock(&worker_lock);
	struct feed *feed = feeds;
	while (feed &&
	       !(feed->users && !feed->end && feed->request && strcmp(feed->method, method) == 0 &&
		 json_object_equal(feed->request, request)))
		feed = feed->next;
	if (feed) {
		feed->references++;
		feed->users++;
	}
	pthread_mutex_unlock(&worker_lock);
	return feed;
}

void feed_tell_listeners(struct feed *feed)
{
	for (struct listener *listener = feed->listeners; listener; listener = listener->next)
		eventfd_write(listener->eventfd, 1);
	pthread_cond_broadcast(&feed->changed);
}

void feed_seed(struct feed *feed, struct json_object *event)
{
	struct entry *entry = entry_create(event);
	pthread_mutex_lock(&worker_lock);
	picture_apply(&feed->picture, entry);
	entry_release(entry);
	pthread_mutex_unlock(&worker_lock);
}

static void append(struct feed *feed, struct entry *entry)
{
	while (feed->oldest < feed->head && (feed->head - feed->oldest == HISTORY_EVENTS ||
					     feed->bytes + entry->size > HISTORY_BYTES))
		forget_oldest(feed);
	entry->seq = feed->head++;
	feed->history[entry->seq % HISTORY_EVENTS] = entry;
	feed->bytes += entry->size;
	picture_apply(&feed->picture, entry);
	if (entry->pid == worker_target &&
	    (entry->kind == LATT_EVENT_PROCESS_EXEC || entry->kind == LATT_EVENT_PROCESS_EXIT)) {
		entry_release(feed->fate);
		feed->fate = entry_hold(entry);
	}
}

// Returns true if it has taken all that there is.
static bool take_batch(struct feed *feed)
{
	eventfd_read(feed->wake, &(eventfd_t){ 0 });
	pthread_mutex_lock(&worker_lock);
	uint64_t sync = feed->syncs_wanted;
	bool unused = !feed->users;
	pthread_mutex_unlock(&worker_lock);
	if (unused && !feed->stopped)
		service_stream_stop(feed->source);
	feed->stopped = unused;

	struct entry *batch[BATCH_EVENTS];
	size_t count = 0;
	for (struct json_object *event;
	     count < BATCH_EVENTS && (event = service_stream_next(feed->source));)
		batch[count++] = entry_create(event);

	pthread_mutex_lock(&worker_lock);
	FOR_EACH (entry, batch, count)
		append(feed, *entry);
	feed->taken_for_sync = feed->syncs_done == sync ? 0 : feed->taken_for_sync + count;
	bool synced = feed->syncs_done != sync &&
		      (count < BATCH_EVENTS || feed->taken_for_sync > MAX_BACKLOG_EVENTS);
	if (synced)
		feed->syncs_done = sync;
	if (count || synced)
		feed_tell_listeners(feed);
	pthread_mutex_unlock(&worker_lock);
	return count < BATCH_EVENTS;
}

static void *pump(void *context)
{
	struct feed *feed = context;
	struct pollfd fds[] = { { service_stream_fd(feed->source), POLLIN },
				{ feed->wake, POLLIN } };
	for (;;) {
		if (!take_batch(feed))
			continue;
		if (service_stream_has_ended(feed->source))
			break;
		poll(fds, ARRAY_SIZE(fds), -1);
	}
	struct json_object *end = service_stream_close(feed->source);
	pthread_mutex_lock(&worker_lock);
	feed->end = end;
	feed_tell_listeners(feed);
	feed_release(feed);
	pthread_mutex_unlock(&worker_lock);
	return NULL;
}

void feed_start(struct feed *feed)
{
	worker_start_thread(pump, feed);
}

int64_t feed_sync(struct feed *feed)
{
	uint64_t sync = ++feed->syncs_wanted;
	eventfd_write(feed->wake, 1);
	while (!feed->end && (!feed->users || feed->syncs_done < sync))
		pthread_cond_wait(&feed->changed, &worker_lock);
	return feed->head;
}

int64_t feed_stop_using(struct feed *feed)
{
	feed->users--;
	return feed_sync(feed);
}
