#include "agent/tools/options.h"

#include <string.h>

#include "proto/macros.h"

// Ends the text at the first `separator` and returns what follows, or "".
static char *split(char *text, char separator)
{
	while (*text && *text != separator)
		text++;
	if (*text)
		*text++ = '\0';
	return text;
}

bool options_parse(struct options *options, const char *text)
{
	options->count = 0;
	if (strlen(text) >= sizeof(options->text))
		return false;
	memcpy(options->text, text, strlen(text) + 1);
	for (char *key = options->text, *rest; *key; key = rest) {
		rest = split(key, ',');
		if (!*key)
			continue;
		if (options->count == MAX_OPTIONS)
			return false;
		options->entries[options->count++] =
			(struct option_entry){ key, split(key, '='), false };
	}
	return true;
}

const char *options_get(struct options *options, const char *key)
{
	const char *value = NULL;
	FOR_EACH (entry, options->entries, options->count) {
		if (strcmp(entry->key, key) == 0) {
			entry->asked = true;
			value = entry->value;
		}
	}
	return value;
}

const char *options_first_unasked(const struct options *options)
{
	FOR_EACH (entry, options->entries, options->count)
		if (!entry->asked)
			return entry->key;
	return NULL;
}
