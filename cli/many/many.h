// Carrying out a command that has a selection, on this node.
#pragma once

#include "cli/command.h"

// For a verb that has one reply, or streams events.
enum exit_status many_run(const struct command *command, struct output *output);

// For a verb that converses with one process.
enum exit_status many_converse(const struct command *command, FILE *stream);
enum exit_status many_converse_with(const struct command *command, struct json_object *targets,
				    FILE *stream);
