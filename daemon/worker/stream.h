// The streams that the hub knows by id. Each is a use of a feed, or one client's own.
#pragma once

#include "daemon/worker/feed.h"
#include "proto/schema.h"

struct stream {
	struct stream *next;
	size_t references;
	int64_t id;
	int wake; // Readable once it has been asked to stop.
	bool stopped;
	bool opening; // It is to have a feed, and has none yet.

	struct feed *feed; // NULL if events go straight to the one client.
	int64_t end_seq;   // Its events end before this one.
	bool holds_tools;  // They are kept ones, which ending it must detach.
	struct schema_kinds unwanted;
};

// All take the worker's lock themselves.

struct stream *stream_create(int64_t id, bool opening);
// NULL if there is none. The result is to be released. It waits a while for one that is opening.
struct stream *stream_find(int64_t id);
void stream_release(struct stream *stream);

// Makes the caller's use of the feed the stream's. NULL means that it is to have none.
void stream_use(struct stream *stream, struct feed *feed, const struct schema_kinds *unwanted);
// If it has a feed, this waits for its last events to be in that.
void stream_stop(struct stream *stream);

void stream_tell_hub(const struct stream *stream, const char *state);
