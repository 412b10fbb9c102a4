// `-- CMD`, for any verb: the command is started and held, the verb's method is called on it, and
// it is released. We then stand in for it: it gets our signals, and we end as it does.
#pragma once

#include "cli/command.h"
#include "cli/output.h"

// Comes before we change any limit or signal of our own, which the command must not inherit.
void launch_note_inheritance(void);
// For a child that is about to run another program.
void launch_restore_inheritance(void *unused);

// Starts the command, held, and puts its id in the request. These two report their failure.
enum exit_status launch_start(const struct command *command);
enum exit_status launch_release(const struct output *output);

// A descriptor, to be closed, that is readable once we are asked to end and the command has
// already.
int launch_open_interrupts(void);

// Waits for the command, and returns its status or dies of its signal. `own` counts if the command
// succeeded, or was never released; it is then ended.
enum exit_status launch_finish(enum exit_status own);
