// A diagnosis.
#include <stdlib.h>
#include <string.h>

#include "cli/views/views.h"

#define STATUS_WIDTH 9
#define NAME_WIDTH 15

static void print_column(FILE *stream, const char *text, int width)
{
	text = text ? text : "";
	print_escaped(stream, text);
	fprintf(stream, "%*s", width > (int)strlen(text) ? width - (int)strlen(text) : 1, "");
}

static void print_line(FILE *stream, const char *label, const char *text, size_t length)
{
	char *part = strndup(text, length);
	if (!part)
		message_out_of_memory();
	if (label)
		fprintf(stream, "%*s%s", 2 + STATUS_WIDTH + NAME_WIDTH, "", label);
	print_escaped(stream, part);
	fputc('\n', stream);
	free(part);
}

// A refusal has its remedy after a semicolon.
static void print_check(FILE *stream, struct json_object *check)
{
	const char *status = json_member_text(check, "status");
	const char *detail = json_member_text(check, "detail");
	const char *command = json_member_text(check, "command");
	detail = detail ? detail : "";
	const char *remedy = status && strcmp(status, "ok") != 0 ? strstr(detail, "; ") : NULL;
	fputs("  ", stream);
	print_column(stream, status, STATUS_WIDTH);
	print_column(stream, json_member_text(check, "name"), NAME_WIDTH);
	print_line(stream, NULL, detail, remedy ? (size_t)(remedy - detail) : strlen(detail));
	if (remedy)
		print_line(stream, "remedy: ", remedy + 2, strlen(remedy + 2));
	if (command)
		print_line(stream, "$ ", command, strlen(command));
}

static void print_verdict(FILE *stream, struct json_object *verdict)
{
	const char *verb = json_member_text(verdict, "verb");
	struct json_object *causes = json_member(verdict, "causes");
	fputs("  ", stream);
	print_column(stream, json_member_text(verdict, "status"), STATUS_WIDTH);
	if (json_count(causes))
		print_column(stream, verb, NAME_WIDTH);
	else if (verb)
		print_escaped(stream, verb);
	FOR_EACH_JSON (cause, causes) {
		fputs(cause_index ? ", " : "see ", stream);
		print_escaped(stream, cause ? json_object_get_string(cause) : "");
	}
	fputc('\n', stream);
}

void view_diagnosis(FILE *stream, struct json_object *reply)
{
	FOR_EACH_JSON (check, json_member(reply, "checks"))
		print_check(stream, check);
	fputs("\ncommands:\n", stream);
	FOR_EACH_JSON (verdict, json_member(reply, "verbs"))
		print_verdict(stream, verdict);
}
