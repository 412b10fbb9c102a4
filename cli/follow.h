// Writing out an attachment's events, until it ends or is told to.
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "daemon/service/service.h"

// Closes the stream, and says how it ended.
enum exit_status follow(struct service_stream *stream, const struct command *command,
			struct output *output);
