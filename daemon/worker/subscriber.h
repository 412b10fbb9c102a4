// One client following a feed.
#pragma once

#include "daemon/worker/outlet.h"
#include "daemon/worker/stream.h"

#define FRESH_REPLAY (-1)

// Whether all that comes after `since` is still there. It takes the worker's lock.
bool subscriber_can_resume(const struct stream *stream, int64_t since);

// Sends events from after `since` or, failing that, from a fresh replay; and returns the last
// reply.
//
// The client that made the stream has no `subscription`, but numbers of its own: they count from 1
// with no gap, as without a daemon. If it falls behind the history it gets a `lost` event, and what
// differs from the picture that it had. Others get the feed's numbers, and after a `lost` that is
// marked `fresh`, a whole replay.
struct json_object *subscriber_run(struct stream *stream, struct outlet *outlet, int64_t since,
				   int64_t subscription);

// Ends just that subscription, after all that has happened so far. Returns false if there is none.
bool subscriber_stop(const struct stream *stream, int64_t subscription);
