// Functions that would notice, or not survive, having something between them and their caller.
#pragma once

#include <stdbool.h>

enum special {
	SPECIAL_NOT,
	SPECIAL_ENTRY_ONLY, // Nothing may stay on the stack, or take its return address.
	SPECIAL_NEVER,
};

enum special special_of(const char *function);
// Whether the pattern asks by name for one that cannot have a hook, or a typed wrapper.
bool special_is_named(const char *pattern, bool typed);
