// The commands that follow --keep, in words that reach the same processes.
#include <string.h>

#include "cli/views/views.h"
#include "libattach/base/scope.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@"

void view_hint(FILE *stream, struct json_object *reply, const struct command *command)
{
	char pid[24];
	snprintf(pid, sizeof(pid), "%ld", json_member_int(reply, "pid"));
	if (!command->is_front)
		command->verb->print_hint(stream, pid);
}

static void add_option(FILE *words, const char *name, const char *value)
{
	const char *quote = value[strspn(value, PLAIN)] ? "'" : "";
	fprintf(words, " --%s %s", name, quote);
	for (; *value; value++)
		if (*value == '\'')
			fputs("'\"'\"'", words);
		else
			fputc(*value, words);
	fputs(quote, words);
}

void view_hint_for_all(FILE *stream, const struct command *command)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *words = open_memstream(&text, &size);
	if (!words)
		message_out_of_memory();
	FOR_EACH_JSON (pid, json_member(command->selection, "pids"))
		fprintf(words, " %s", json_object_get_string(pid));
	json_object_object_foreach (command->selection, key, value)
		if (json_is_text(value))
			add_option(words, key, json_object_get_string(value));
	if (command->given & OPTION_TREE)
		fputs(" --tree", words);
	if (command->launcher)
		add_option(words, "launcher", command->launcher);
	if (fclose(words) != 0)
		message_out_of_memory();
	fputc('\n', stream);
	command->verb->print_hint(stream, text + 1);
}
