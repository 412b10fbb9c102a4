// `doctor` through a launcher: one diagnosis for each node, in place of one for each process.
#pragma once

#include "cli/command.h"

bool checkup_is_for(const struct command *command);

// On a node. Returns a reply as in gather.h whose one target has no pid; or NULL, having reported.
struct json_object *checkup_make(const struct command *command, const char *host);

// Nodes that fare alike are shown together.
void checkup_view(FILE *stream, struct json_object *all, const struct command *command);
