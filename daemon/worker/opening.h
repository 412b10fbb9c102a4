// Getting the feed for a stream that is shared, or that outlives its client.
#pragma once

#include "daemon/service/table.h"
#include "daemon/worker/stream.h"

struct opening {
	const struct method *method;
	struct json_object *parameters;
	int64_t first_seq;
	bool restore;  // An earlier worker had it, and its tools are in already.
	int64_t since; // Set to where its client begins, as subscriber_run() takes it.
};

// Returns the first reply. Unless that is a failure, the stream then has its feed.
struct json_object *opening_run(struct opening *opening, struct stream *stream);

// Finishes the kept tools that a stream holds. Returns a failure, or NULL.
struct json_object *opening_release_tools(void);
