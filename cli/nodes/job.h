// Carrying out a command that has a selection, on the nodes that a launcher reaches.
#pragma once

#include "cli/nodes/launcher.h"

enum exit_status job_run(const struct command *command, const struct launcher *launcher,
			 struct output *output);
