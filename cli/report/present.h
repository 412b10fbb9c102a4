// A finished profile, as the command asks for it: a table, JSON, or a file.
#pragma once

#include "cli/command.h"
#include "profile/view.h"

// The format of file that the command asks for; NULL for a table or JSON.
const struct profile_format *present_format(const struct command *command);

// Makes the type of --value the one that is shown. It reports wrong usage.
enum exit_status present_choose_value(struct profile *profile, const struct command *command);

// It calls output_begin(), and reports failure. With a file, the table goes to the terminal as
// well. If the file cannot be written, the profile is saved in the temporary directory. `view` is
// NULL for the flat one.
enum exit_status present_profile(const struct profile *profile, const struct profile_view *view,
				 const struct command *command, struct output *output);
