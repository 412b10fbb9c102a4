#include "libattach/symbols/readable.h"

#include <stdio.h>
#include <string.h>

#include "libattach/base/scope.h"

enum {
	MAX_NAME_BYTES = 32768
};

const char *readable_name(struct pool *pool, const char *symbol)
{
	char name[MAX_NAME_BYTES];
	return pool_copy_text(pool,
			      latt_demangle(symbol, name, sizeof(name), LATT_DEMANGLE_NO_HASHES));
}

char *readable_message(const char *message)
{
	// "undefined symbol: NAME, version V", or "symbol NAME version V not defined in file".
	const char *lead = strstr(message, "symbol: _") ?: strstr(message, "symbol _");
	if (!lead)
		return strdup(message);
	const char *start = strchr(lead, '_');
	size_t length = strcspn(start, ", ");
	AUTO_FREE char *symbol = strndup(start, length);
	char name[MAX_NAME_BYTES], *text;
	if (!symbol || asprintf(&text, "%.*s%s%s", (int)(start - message), message,
				latt_demangle(symbol, name, sizeof(name), LATT_DEMANGLE_NO_HASHES),
				start + length) < 0)
		return NULL;
	return text;
}
