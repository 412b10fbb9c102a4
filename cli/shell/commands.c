// The shell's commands by name: finding, completing and listing them.
#include <string.h>

#include "cli/call.h"
#include "cli/shell/shell.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static bool help(struct shell *shell, const char *rest);

static bool quit(struct shell *shell, const char *rest)
{
	return shell->is_over = true;
}

static bool inspect_part(struct shell *shell, const char *part)
{
	AUTO_COMMAND struct command command = shell_prepare(shell, "inspect");
	if (part) {
		json_object_array_add(json_add(command.request, "only", json_object_new_array()),
				      json_text(part));
		command.given |= OPTION_ALL;
	}
	return shell_show(shell, &command);
}

static bool info_libraries(struct shell *shell, const char *rest)
{
	return inspect_part(shell, "namespaces");
}

static bool info_process(struct shell *shell, const char *rest)
{
	return inspect_part(shell, NULL);
}

static bool info_memory(struct shell *shell, const char *rest)
{
	return inspect_part(shell, "memory");
}

static bool show_for_library(struct shell *shell, const char *verb, const char *library)
{
	AUTO_COMMAND struct command command = shell_prepare(shell, verb);
	if (*library)
		json_add(command.request, "library", json_object_new_string(library));
	return shell_show(shell, &command);
}

static bool info_bindings(struct shell *shell, const char *rest)
{
	return show_for_library(shell, "bindings", rest);
}

static bool info_probes(struct shell *shell, const char *rest)
{
	return show_for_library(shell, "probes", rest);
}

static const struct entry {
	bool is_info;	   // It follows the word "info".
	const char *name;  // Any start of it will do that is no other's.
	const char *usage; // NULL if nothing may follow.
	bool (*run)(struct shell *shell, const char *rest);
	const char *summary;
	const char *aliases; // With a space after each.
} entries[] = {
	{ false, "backtrace", "[COUNT]", shell_backtrace, "the current thread's stack",
	  "bt where " },
	{ false, "thread", "[N|TID]", shell_thread, "choose the current thread", "t " },
	{ false, "print", "[/x] EXPR", shell_print, "a value", "p " },
	{ false, "x", "[/NFU] EXPR", shell_examine, "memory, as in x/4xg or x/s" },
	{ false, "whatis", "EXPR", shell_whatis, "its type" },
	{ true, "threads", NULL, shell_info_threads, "the threads, and their numbers" },
	{ true, "sharedlibrary", NULL, info_libraries, "the libraries, by namespace", "dll " },
	{ true, "symbol", "EXPR", shell_info_symbol, "what is at that address" },
	{ true, "address", "EXPR", shell_info_address, "where that variable is" },
	{ true, "bindings", "[LIBRARY]", info_bindings, "where its imports point" },
	{ true, "probes", "[LIBRARY]", info_probes, "the SDT probe points" },
	{ true, "memory", NULL, info_memory, "resident size, by library and by kind" },
	{ true, "proc", NULL, info_process, "all that inspect shows" },
	{ false, "help", "", help, "this list", "h " },
	{ false, "quit", NULL, quit, "leave; so does Ctrl-D", "q exit detach " },
};

static bool is_among(const char *words, const char *word, size_t length)
{
	for (; words && *words; words = strchr(words, ' ') + 1)
		if (strncmp(words, word, length) == 0 && words[length] == ' ')
			return true;
	return false;
}

static bool help(struct shell *shell, const char *rest)
{
	FOR_EACH (entry, entries, ARRAY_SIZE(entries)) {
		const char *usage = entry->usage ? entry->usage : "";
		int width = fprintf(shell->out, "%s%s%s%s", entry->is_info ? "info " : "",
				    entry->name, strchr(usage, '/') ? "" : " ", usage);
		fprintf(shell->out, "%*s%s", 26 - width, "", entry->summary);
		if (entry->aliases)
			fprintf(shell->out, " (%.*s)", (int)strlen(entry->aliases) - 1,
				entry->aliases);
		fputc('\n', shell->out);
	}
	fputs("`thread apply all COMMAND` is for every thread, as in `thread apply all bt`.\n",
	      shell->out);
	return true;
}

// A line's command word, after "info" if that is there.
struct head {
	bool is_info;
	const char *word, *rest;
	size_t length;
};

static struct head read_head(const char *line)
{
	struct head head = { .word = after_spaces(line) };
	head.length = strspn(head.word, LETTERS);
	head.is_info = head.length && strncmp(head.word, "info", head.length) == 0 &&
		       head.word[head.length] == ' ';
	if (head.is_info) {
		head.word = after_spaces(head.word + head.length);
		head.length = strspn(head.word, LETTERS);
	}
	head.rest = after_spaces(head.word + head.length);
	return head;
}

static bool begins(const struct head *head, const struct entry *entry)
{
	return entry->is_info == head->is_info &&
	       strncmp(entry->name, head->word, head->length) == 0;
}

// gdb's commands that we have no use for. They must not pass for the start of one of ours.
static bool would_control(const struct head *head)
{
	return !head->is_info && is_among("b break tbreak watch c continue r run s step n next "
					  "finish call set kill signal ",
					  head->word, head->length);
}

static bool needs_frame(const struct head *head)
{
	return is_among(head->is_info ? "locals args registers frame " : "f frame up down ",
			head->word, head->length);
}

static const struct entry *find(const struct head *head)
{
	const struct entry *found = NULL;
	size_t count = 0;
	FOR_EACH (entry, entries, head->length && !would_control(head) ? ARRAY_SIZE(entries) : 0) {
		if (entry->is_info == head->is_info &&
		    is_among(entry->aliases, head->word, head->length))
			return entry;
		if (begins(head, entry) && !count++)
			found = entry;
	}
	return count == 1 ? found : NULL;
}

static bool takes_expression(const struct entry *entry)
{
	return entry && entry->usage && strstr(entry->usage, "EXPR");
}

bool shell_execute(struct shell *shell, const char *line)
{
	size_t length = strlen(line);
	while (length && strchr(SPACES, line[length - 1]))
		length--;
	AUTO_FREE char *trimmed = strndup(line, length);
	if (!trimmed)
		message_out_of_memory();
	line = after_spaces(trimmed);
	if (!*line || *line == '#')
		return true;
	struct head head = read_head(line);
	const struct entry *entry = find(&head);
	if (would_control(&head))
		return shell_fail(shell, "the process is only read, and never stopped or changed; "
					 "use gdb for that");
	if (!entry && needs_frame(&head))
		return shell_fail(shell, "local variables and registers are not read, so no frame "
					 "can be chosen; use gdb for that");
	if (!entry)
		return shell_fail(shell,
				  "'%.*s' is not a command, or not just one; help lists them",
				  (int)(head.word - line + strcspn(head.word, SPACES)), line);
	if (*head.rest ? !entry->usage : takes_expression(entry))
		return shell_fail(shell, "%s takes %s; see help", entry->name,
				  entry->usage ? "an expression" : "nothing more");
	return entry->run(shell, head.rest);
}

static void offer(struct json_object *lines, const char *line, const char *kept, const char *text,
		  const char *after)
{
	AUTO_FREE char *whole = text_format("%.*s%s%s", (int)(kept - line), line, text, after);
	json_object_array_add(lines, json_object_new_string(whole));
}

struct json_object *shell_complete(struct shell *shell, const char *line)
{
	struct json_object *lines = json_object_new_array();
	struct head head = read_head(line);
	if (!head.word[head.length]) {
		FOR_EACH (entry, entries, ARRAY_SIZE(entries))
			if (begins(&head, entry))
				offer(lines, line, head.word, entry->name, " ");
		if (!head.is_info && strncmp("info", head.word, head.length) == 0)
			offer(lines, line, head.word, "info", " ");
	} else if (takes_expression(find(&head))) {
		const char *rest = head.rest;
		rest = *rest == '/' ? after_spaces(rest + strcspn(rest, SPACES)) : rest;
		AUTO_COMMAND struct command command = shell_prepare_print(shell, rest);
		json_add(command.request, "complete", json_object_new_boolean(true));
		struct stream *none;
		AUTO_JSON struct json_object *reply = call_anywhere(&command, &none);
		// A part of the list could seem to have more in common than the whole has.
		FOR_EACH_JSON (gap, json_member(reply, "incomplete"))
			if (strcmp(json_member_text(gap, "part"), "completions") == 0)
				offer(lines, line, rest, rest, "");
		FOR_EACH_JSON (each, json_member(reply, "completions"))
			offer(lines, line, rest, json_object_get_string(each), "");
	}
	return lines;
}
