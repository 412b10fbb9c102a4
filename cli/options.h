// The table of options: their help, and what each does to a command by itself. How they go together
// is for command_parse(). What returns a status reports wrong usage.
#pragma once

#include "cli/command.h"

void options_print_help(FILE *stream, const struct verb *verb);

// It leaves the operands in `argv`, from `optind` on.
enum exit_status options_parse(struct command *command, int argc, char **argv);

// These serve operands too. `text` is one id, or several with commas between them.
enum exit_status options_add_pids(struct command *command, const char *text);
// In the request. `what` ends the complaint "'TEXT' is not ...".
enum exit_status options_set_number(struct command *command, const char *key, const char *text,
				    int64_t least, const char *what);

bool options_format_is_json(const char *format);
