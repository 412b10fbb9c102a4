// For a verb whose method streams `profile` events: calls it on each target, merges the pieces
// until -d, Ctrl-C or the last target's end, and presents the result.
#pragma once

#include "cli/stream.h"

// Those of a verb that counts with a bundled tool.
#define OPTIONS_TALLY                                                                     \
	(OPTION_LABEL | OPTIONS_PROCESS | OPTION_COMMAND | OPTION_YES | OPTION_DURATION | \
	 OPTION_LIMIT | OPTION_PROFILES | OPTION_VALUE | OPTION_ALL | OPTION_ASSUME_SECCOMP_OK)

enum exit_status record_run(const struct command *command, struct output *output);
// Likewise, from a stream that has begun. It takes that.
enum exit_status record_stream(const struct command *command, struct stream *stream,
			       struct output *output);
