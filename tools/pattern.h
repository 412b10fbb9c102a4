// For tools that take a pattern of functions or libraries as an option.
#pragma once

#include <lateattach/tool.h>
#include <string.h>

#define PATTERN_SIZE 1024

// Commas part the options themselves, so a list in one has plus signs.
static inline const char *pattern_from_option(const char *list, char buffer[PATTERN_SIZE])
{
	if (!list)
		return NULL;
	strncpy(buffer, list, PATTERN_SIZE - 1);
	buffer[PATTERN_SIZE - 1] = '\0';
	for (char *at = buffer; (at = strchr(at, '+')); at++)
		if (at[1] == '+')
			at++; // As in libstdc++.so.
		else
			*at = ',';
	return buffer;
}

// Logs the error of latt_hook(), if there is one, and returns it.
static inline int pattern_explain(struct latt_tool *tool, const char *pattern, int error)
{
	const char *why = NULL;
	if (error == -EINVAL)
		why = "a pattern has an empty word";
	else if (error == -ENOTSUP)
		why = "that function has a calling convention of its own, and cannot be hooked";
	else if (error == -EBUSY)
		why = "the program's loader stayed busy; try again";
	if (error)
		latt_log(tool, "cannot hook '%s': %s", pattern, why ? why : strerror(-error));
	return error;
}
