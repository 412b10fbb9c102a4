#include "cli/message.h"

#include <stdlib.h>
#include <string.h>

#include "cli/text.h"
#include "daemon/service/service.h"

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
