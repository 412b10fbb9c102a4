#include "cli/nodes/hostlist.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NAME 255
#define MAX_DIGITS 9

struct expansion {
	struct json_object *names;
	size_t limit;
	char name[MAX_NAME + 1];
};

// Returns what follows the number, or NULL.
static const char *read_number(const char *text, long *ret)
{
	size_t digits = strspn(text, "0123456789");
	*ret = strtol(text, NULL, 10);
	return digits && digits <= MAX_DIGITS ? text + digits : NULL;
}

// Completes a name, of which `length` bytes stand, in each way. Returns where its pattern ends, or
// NULL. Each level adds a byte, which bounds the depth.
// NOLINTNEXTLINE(misc-no-recursion)
static const char *complete(struct expansion *expansion, size_t length, const char *pattern)
{
	size_t plain = strcspn(pattern, "[], \n");
	if (length + plain + MAX_DIGITS > MAX_NAME)
		return NULL;
	memcpy(expansion->name + length, pattern, plain);
	length += plain;
	pattern += plain;
	if (*pattern != '[') {
		if (!length || json_count(expansion->names) == expansion->limit)
			return NULL;
		json_object_array_add(expansion->names,
				      json_object_new_string_len(expansion->name, (int)length));
		return pattern;
	}
	const char *rest = strchr(pattern, ']'), *end = NULL;
	while (rest && pattern != rest) {
		long first, last;
		const char *after = read_number(++pattern, &first);
		int width = after ? (int)(after - pattern) : 0;
		last = first;
		pattern = after && *after == '-' ? read_number(after + 1, &last) : after;
		if (!pattern || last < first || (*pattern != ',' && pattern != rest))
			return NULL;
		for (long number = first; number <= last; number++) {
			int size = snprintf(expansion->name + length, MAX_DIGITS + 1, "%0*ld",
					    width, number);
			if (!(end = complete(expansion, length + (size_t)size, rest + 1)))
				return NULL;
		}
	}
	return end;
}

struct json_object *hostlist_expand(const char *text, size_t limit)
{
	AUTO_JSON struct json_object *names = json_object_new_array();
	struct expansion expansion = { names, limit };
	while ((text = complete(&expansion, 0, text)) && *text == ',')
		text++;
	return text && !*text ? json_object_get(names) : NULL;
}
