// A feed reads one of the service's streams as fast as it comes, and keeps its latest events and a
// picture of what is alive. Any number of clients then follow at their own pace.
#pragma once

#include <pthread.h>

#include "daemon/service/service.h"
#include "daemon/worker/picture.h"

#define HISTORY_BYTES ((size_t)8 << 20)
#define HISTORY_EVENTS 65536

struct listener {
	int eventfd;	      // Told whenever there is news.
	int64_t subscription; // 0 for the client that made the stream.
	int64_t end_seq;      // Its events end before this one.
	struct listener *next;
};

struct feed {
	struct feed *next;
	size_t references;
	size_t users; // When the last has stopped, so does the feed.
	const char *method;
	struct json_object *request; // What others must ask, to share it; NULL if they cannot.
	struct listener *listeners;

	// The history holds the events from `oldest` up to, but not including, `head`.
	int64_t oldest, head;
	size_t bytes;
	struct entry *history[HISTORY_EVENTS];
	struct picture picture;
	struct entry *fate;	 // The target's last exec or exit.
	struct json_object *end; // NULL until it has ended.

	struct service_stream *source;
	bool stopped; // Only its thread looks at these three.
	size_t taken_for_sync;
	int wake;
	uint64_t syncs_wanted, syncs_done;
	pthread_cond_t changed;
};

// These take the worker's lock themselves.

// Takes the stream, and the request if that is not NULL. The caller is its first user.
struct feed *feed_create(struct service_stream *source, const char *method,
			 struct json_object *request, int64_t first_seq);
// Before feed_start(): takes an event that belongs in the picture, but not in the history.
void feed_seed(struct feed *feed, struct json_object *event);
void feed_start(struct feed *feed);

// A running one that was made for an equal request, with the caller as one more user; or NULL.
struct feed *feed_share(const char *method, struct json_object *request);

// These need it held.

// Waits until all that has happened so far is in the history, and returns its `head`.
int64_t feed_sync(struct feed *feed);
// Likewise, and ends one use.
int64_t feed_stop_using(struct feed *feed);
void feed_release(struct feed *feed);
void feed_tell_listeners(struct feed *feed);
