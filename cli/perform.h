// Carrying out a parsed command, here or on other nodes. Each of these reports failure.
#pragma once

#include "cli/command.h"

// From opening its output to closing it.
enum exit_status perform(const struct command *command);

// All that a plain verb does: it calls the method, and writes the reply or the events.
enum exit_status perform_call(const struct command *command, struct output *output);
