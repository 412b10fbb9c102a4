// Patterns of functions: words with commas between them, in which `*` and `?` are as in a shell.
#pragma once

#include <stdbool.h>

bool chosen_matches(const char *pattern, const char *function);
