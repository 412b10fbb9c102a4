#include "proto/hosts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

#define DIGITS "0123456789"
#define MAX_WILDCARDS 4 // Of one name. Each multiplies the ways to try.
#define MAX_NAME 255
#define MAX_DIGITS 9

// "01-04" or "7". The first number says how far all are padded with zeros.
struct numbers {
	long first, last;
	size_t width;
};

// Returns what follows the number, or NULL.
static const char *read_number(const char *at, long *ret)
{
	size_t digits = strspn(at, DIGITS);
	*ret = strtol(at, NULL, 10);
	return digits && digits <= MAX_DIGITS ? at + digits : NULL;
}

// Reads what follows a "[" or a comma. Returns the next comma or the "]"; or NULL if it is not
// valid.
static const char *read_numbers(const char *before, struct numbers *ret)
{
	const char *end = read_number(before + 1, &ret->first);
	ret->width = strspn(before + 1, DIGITS);
	ret->last = ret->first;
	if (end && *end == '-')
		end = read_number(end + 1, &ret->last);
	return end && ret->first <= ret->last && (*end == ',' || *end == ']') ? end : NULL;
}

// Returns what follows "[01-04,07]", or NULL if it is not such.
static const char *skip_brackets(const char *at)
{
	struct numbers numbers;
	while (at && *at != ']')
		at = read_numbers(at, &numbers);
	return at ? at + 1 : NULL;
}

// Returns the comma or NUL after a name, or NULL if that is not valid.
static const char *skip_name(const char *name)
{
	const char *at = name;
	for (int wildcards = 0; at && *at && *at != ',';) {
		wildcards += *at == '*' || *at == '[';
		if (*at == ']' || wildcards > MAX_WILDCARDS)
			return NULL;
		at = *at == '[' ? skip_brackets(at) : at + 1;
	}
	return at == name ? NULL : at;
}

bool hosts_list_is_valid(const char *list)
{
	while ((list = skip_name(list)) && *list)
		list++;
	return list;
}

static bool has_number(const char *brackets, const char *digits, size_t length)
{
	long number = 0;
	for (size_t i = 0; i < length; i++)
		number = number * 10 + (digits[i] - '0');
	struct numbers numbers;
	for (const char *at = brackets; *at != ']' && (at = read_numbers(at, &numbers));)
		if (number >= numbers.first && number <= numbers.last &&
		    (length == numbers.width || (length > numbers.width && *digits != '0')))
			return true;
	return false;
}

static bool fits(const char *name, const char *host) // NOLINT(misc-no-recursion): MAX_WILDCARDS
{
	for (; *name && !strchr(",*[", *name); name++, host++)
		if (tolower((unsigned char)*name) != tolower((unsigned char)*host))
			return false;
	if (*name == '*') {
		for (size_t length = 0; length <= strlen(host); length++)
			if (fits(name + 1, host + length))
				return true;
	} else if (*name == '[') {
		for (size_t length = 1; length <= LESSER(strspn(host, DIGITS), (size_t)MAX_DIGITS);
		     length++)
			if (has_number(name, host, length) &&
			    fits(skip_brackets(name), host + length))
				return true;
	} else {
		return !*host || *host == '.';
	}
	return false;
}

bool hosts_contain(const char *list, const char *host)
{
	for (; *list; list += *list == ',') {
		if (fits(list, host))
			return true;
		list = skip_name(list);
	}
	return false;
}

struct expansion {
	bool (*take)(void *context, const char *name);
	void *context;
	char name[MAX_NAME + 1];
};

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
	expansion->name[length] = '\0';
	if (*pattern != '[')
		return length && expansion->take(expansion->context, expansion->name) ? pattern
										      : NULL;
	const char *rest = skip_brackets(pattern), *end = NULL;
	struct numbers numbers;
	while (rest && *pattern != ']' && (pattern = read_numbers(pattern, &numbers))) {
		for (long number = numbers.first; number <= numbers.last; number++) {
			int size = snprintf(expansion->name + length, MAX_DIGITS + 1, "%0*ld",
					    (int)numbers.width, number);
			if (!(end = complete(expansion, length + (size_t)size, rest)))
				return NULL;
		}
	}
	return end;
}

bool hosts_each(const char *list, bool (*take)(void *context, const char *name), void *context)
{
	struct expansion expansion = { take, context };
	while ((list = complete(&expansion, 0, list)) && *list == ',')
		list++;
	return list && !*list;
}
