// The processes that a command is about: its PID or those of --name, and with --tree their
// descendants.
#pragma once

#include <sys/types.h>

#include "cli/command.h"

struct targets {
	size_t count;
	pid_t *pids; // To be freed. One that the user has given by number is first.
};

// --name takes a process if the text is in its name, in its program's file name, or in that of a
// script that it runs. Neither option takes a lateattach or a lateattachd. It reports finding none.
enum exit_status targets_select(const struct command *command, struct targets *ret);

// The command for one of them. Release its request.
struct command targets_command_for(const struct command *command, pid_t pid);
