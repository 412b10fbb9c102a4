// The events of all nodes as one stream, which behaves as that of joined.h. Each event is given its
// `host`, and a time on this host's clock.
#pragma once

#include "cli/nodes/front.h"
#include "cli/stream.h"

// It takes the front, and returns once some node has begun. It reports it if none does. At its
// close the stream sets `*outcome_ret`, as front_close() gives it.
enum exit_status job_stream_begin(const struct command *command, struct front *front,
				  enum exit_status *outcome_ret, struct stream **ret);
