#include "cli/message.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/service/service.h"
#include "proto/text.h"

void message_out_of_memory(void)
{
	fputs("lateattach: out of memory\n", stderr);
	exit(EXIT_FAILED);
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size);
	if (!memory)
		message_out_of_memory();
	return memory;
}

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

void message(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	char *escaped = escaped_copy(text);
	fprintf(stderr, "lateattach: %s\n", escaped);
	free(escaped);
	free(text);
}

enum exit_status message_failure(struct json_object *reply)
{
	bool usage = strcmp(json_member_text(reply, "error"), SERVICE_INVALID_PARAMETER) == 0;
	return FAIL(usage ? EXIT_USAGE : EXIT_FAILED, "%s", json_member_text(reply, "message"));
}
