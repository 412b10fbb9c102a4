// The table of verbs. A row is all that a method of the service needs here, with or without a
// daemon.
#pragma once

#include "cli/command.h"

// NULL if there is none of that name.
const struct verb *verbs_find(const char *name);

void verbs_print_help(FILE *stream);
