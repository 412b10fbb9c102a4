// The options that verbs share, and parsing those with a verb's own. How they go together is for
// command_parse(). What returns a status reports wrong usage.
#pragma once

#include "cli/command.h"

void options_print_help(FILE *stream, const struct verb *verb);

// It leaves the operands in `argv`, from `optind` on.
enum exit_status options_parse(struct command *command, int argc, char **argv);

// This serves operands too. `text` is one id, or several with commas between them.
enum exit_status options_add_pids(struct command *command, const char *text);

bool options_path_is_json(const char *path);
