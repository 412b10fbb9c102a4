#include "libattach/select/hosts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define MAX_WILDCARDS 4 // Of one name. Each multiplies the ways to try.

// Returns the end of "01-04,07]", or NULL if it is not such.
static const char *skip_numbers(const char *at)
{
	for (bool is_last = false;; is_last = *at++ == '-') {
		if (!isdigit((unsigned char)*at))
			return NULL;
		at += strspn(at, DIGITS);
		if (*at == ']')
			return at + 1;
		if (*at != ',' && (*at != '-' || is_last))
			return NULL;
	}
}

// Returns the comma or NUL after a name, or NULL if that is not valid.
static const char *skip_name(const char *name)
{
	const char *at = name;
	for (int wildcards = 0; at && *at && *at != ',';) {
		wildcards += *at == '*' || *at == '[';
		if (*at == ']' || wildcards > MAX_WILDCARDS)
			return NULL;
		at = *at == '[' ? skip_numbers(at + 1) : at + 1;
	}
	return at == name ? NULL : at;
}

bool hosts_list_is_valid(const char *list)
{
	while ((list = skip_name(list)) && *list)
		list++;
	return list;
}

// The first number of a range says how far all are padded with zeros.
static bool has_number(const char *ranges, const char *digits, size_t length)
{
	unsigned long number = 0;
	for (size_t i = 0; i < length; i++)
		number = number * 10 + (unsigned long)(digits[i] - '0');
	for (char *end;; ranges = end + 1) {
		unsigned long first = strtoul(ranges, &end, 10);
		size_t width = (size_t)(end - ranges);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
		if (number >= first && number <= last &&
		    (length == width || (length > width && *digits != '0')))
			return true;
		if (*end == ']')
			return false;
	}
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
		for (size_t length = 1; length <= strspn(host, DIGITS); length++)
			if (has_number(name + 1, host, length) &&
			    fits(skip_numbers(name + 1), host + length))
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
