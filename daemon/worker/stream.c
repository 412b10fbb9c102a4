#include "daemon/worker/stream.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/worker/worker.h"

#define OPENING_PATIENCE_S 10

static struct stream *streams;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;

struct stream *stream_create(int64_t id, bool opening)
{
	struct stream *stream = worker_allocate(sizeof(*stream));
	*stream = (struct stream){ .references = 1,
				   .id = id,
				   .wake = worker_make_eventfd(),
				   .opening = opening,
				   .end_seq = INT64_MAX };
	pthread_mutex_lock(&worker_lock);
	stream->next = streams;
	streams = stream;
	pthread_mutex_unlock(&worker_lock);
	return stream;
}

struct stream *stream_find(int64_t id)
{
	pthread_mutex_lock(&worker_lock);
	struct stream *stream = streams;
	while (stream && stream->id != id)
		stream = stream->next;
	if (stream)
		stream->references++;
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += OPENING_PATIENCE_S;
	while (stream && stream->opening &&
	       pthread_cond_clockwait(&opened, &worker_lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	pthread_mutex_unlock(&worker_lock);
	return stream;
}

void stream_release(struct stream *stream)
{
	pthread_mutex_lock(&worker_lock);
	if (stream && !--stream->references) {
		struct stream **link = &streams;
		while (*link != stream)
			link = &(*link)->next;
		*link = stream->next;
		if (stream->feed)
			feed_release(stream->feed);
		close(stream->wake);
		free(stream);
	}
	pthread_mutex_unlock(&worker_lock);
}

void stream_use(struct stream *stream, struct feed *feed, const struct schema_kinds *unwanted)
{
	pthread_mutex_lock(&worker_lock);
	stream->feed = feed;
	stream->unwanted = *unwanted;
	stream->opening = false;
	stream->stopped |= !feed;
	pthread_cond_broadcast(&opened);
	pthread_mutex_unlock(&worker_lock);
}

void stream_stop(struct stream *stream)
{
	pthread_mutex_lock(&worker_lock);
	bool first = !stream->stopped;
	stream->stopped = true;
	if (first && stream->feed) {
		stream->end_seq = feed_stop_using(stream->feed);
		feed_tell_listeners(stream->feed);
	}
	eventfd_write(stream->wake, 1);
	pthread_mutex_unlock(&worker_lock);
}

void stream_tell_hub(const struct stream *stream, const char *state)
{
	struct json_object *message = json_object_new_object();
	json_add(message, "stream", json_int(stream->id));
	json_add(message, "state", json_text(state));
	worker_tell_hub(message);
}
