// The parts of a tool as the user names it.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "proto/descriptor.h"
#include "proto/macros.h"

#define TOOL_SUFFIX ".so"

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

// "events" for events.so and for events.so.1.
static inline size_t tool_stem_length(const char *file_name)
{
	for (const char *at = file_name; (at = strstr(at, TOOL_SUFFIX)); at++)
		if (at > file_name && (!at[strlen(TOOL_SUFFIX)] || at[strlen(TOOL_SUFFIX)] == '.'))
			return (size_t)(at - file_name);
	return strlen(file_name);
}

// The name that it has in a process. No two tools of one attachment can share it.
static inline void tool_name_of(const char *text, char ret[TOOL_NAME_SIZE])
{
	const char *end = text + tool_location_length(text), *start = end;
	while (start > text && start[-1] != '/')
		start--;
	char file_name[NAME_MAX + 1];
	snprintf(file_name, sizeof(file_name), "%.*s", (int)(end - start), start);
	file_name[LESSER(tool_stem_length(file_name), TOOL_NAME_SIZE - 1)] = '\0';
	strcpy(ret, file_name);
}

static inline bool tool_names_clash(const char *a, const char *b)
{
	char name_a[TOOL_NAME_SIZE], name_b[TOOL_NAME_SIZE];
	tool_name_of(a, name_a);
	tool_name_of(b, name_b);
	return strcmp(name_a, name_b) == 0;
}
