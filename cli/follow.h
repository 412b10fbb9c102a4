// Writing out an attachment's events, until it ends or is told to.
#pragma once

#include <signal.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/stream.h"

// Closes the stream, and says how it ended.
enum exit_status follow(struct stream *stream, const struct command *command,
			struct output *output);

// SIGINT, SIGTERM and, unless it is ignored, SIGHUP.
sigset_t follow_interrupts(void);
// Blocks those. Returns a descriptor, to be closed, that is readable once one has come.
int follow_open_interrupts(void);
