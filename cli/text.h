// Making text, and showing text that is not ours. Each exits if memory runs out.
#pragma once

#include <stdarg.h>

#include "cli/message.h"

// To be freed.
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_vformat(const char *format, va_list arguments);

// Prints text that is not ours so that a terminal will not act on it. NULL is "?".
void print_escaped(FILE *stream, const char *text);
// That text, to be freed.
char *escaped_copy(const char *text);
// Prints a member so, between two texts of ours; or nothing if it is null.
void print_known(FILE *stream, const char *before, struct json_object *object, const char *key,
		 const char *after);

// "1 thread", "2 threads".
#define COUNTED(count, one, many) (long)(count), (count) == 1 ? (one) : (many)
