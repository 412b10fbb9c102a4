// A tool's options: "key=value,key".
#pragma once

#include <stdbool.h>

#include "proto/descriptor.h"

#define MAX_OPTIONS 32

struct options {
	size_t count;
	struct option_entry {
		const char *key, *value;
		bool asked;
	} entries[MAX_OPTIONS];
	char text[TOOL_OPTIONS_SIZE];
};

// Returns false if the text is too long, or has too many options.
bool options_parse(struct options *options, const char *text);

// The last value given for `key`, or NULL.
const char *options_get(struct options *options, const char *key);

// The first key that options_get() was never asked for, or NULL.
const char *options_first_unasked(const struct options *options);
