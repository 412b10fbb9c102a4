// What doctor does on the caller's side: it supplies a process if none is named, and checks the way
// to the daemon.
#pragma once

#include "cli/command.h"

// Returns the reply, to be released.
struct json_object *doctor_ask(const struct command *command);
