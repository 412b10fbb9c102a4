// Labels: where a process belongs, and what --label says of it. In a stream they are a record,
// which comes before the first event of each process, and again if an exec changes them.
#pragma once

#include "cli/stream.h"

#define LABELS_MAX_GIVEN 16

// For --label.
option_taker labels_parse;

// Takes the stream of a command about one process, and returns it with labels; or as it was, if it
// is of events and there is only the host to tell.
struct stream *labels_add_to(struct stream *stream, const struct command *command);
