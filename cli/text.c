#include "cli/text.h"

#include <stdlib.h>

#include "proto/text.h"

char *text_vformat(const char *format, va_list arguments)
{
	char *text;
	if (vasprintf(&text, format, arguments) < 0)
		message_out_of_memory();
	return text;
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	return text;
}

char *escaped_copy(const char *text)
{
	char *escaped = text_escape(text ?: "?", true);
	if (!escaped)
		message_out_of_memory();
	return escaped;
}

void print_escaped(FILE *stream, const char *text)
{
	char *escaped = escaped_copy(text);
	fputs(escaped, stream);
	free(escaped);
}

void print_known(FILE *stream, const char *before, struct json_object *object, const char *key,
		 const char *after)
{
	const char *text = json_member_text(object, key);
	if (!text)
		return;
	fputs(before, stream);
	print_escaped(stream, text);
	fputs(after, stream);
}
