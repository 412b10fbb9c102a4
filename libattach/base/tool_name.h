// Where the name or path of a tool ends, and its options begin.
#pragma once

#include <string.h>

// A path may hold colons and an option may hold slashes, so the options begin at the first colon
// that a key follows.
static inline size_t tool_location_length(const char *text)
{
	for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
		char end = colon[1 + strcspn(colon + 1, "/:=,")];
		if (end != '/' && end != ':')
			return (size_t)(colon - text);
	}
	return strlen(text);
}
