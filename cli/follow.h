// Writing out an attachment's events, until it ends or is told to.
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "cli/stream.h"

// Closes the stream, and says how it ended.
enum exit_status follow(struct stream *stream, const struct command *command,
			struct output *output);

// Blocks SIGINT, SIGTERM and SIGHUP. Returns a descriptor, to be closed, that is readable once one
// has come.
int follow_open_interrupts(void);
