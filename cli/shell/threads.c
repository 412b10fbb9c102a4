// The shell's commands about threads.
#include <string.h>

#include "cli/quantity.h"
#include "cli/shell/shell.h"
#include "cli/views/table.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"

static size_t number_of(const struct shell *shell, int64_t tid)
{
	FOR_EACH_JSON (each, shell->tids)
		if (json_object_get_int64(each) == tid)
			return each_index + 1;
	json_object_array_add(shell->tids, json_int(tid));
	return json_count(shell->tids);
}

// Returns the reply, to be released. New threads get their numbers.
static struct json_object *list_threads(struct shell *shell)
{
	AUTO_COMMAND struct command command = shell_prepare(shell, "inspect");
	json_object_array_add(json_add(command.request, "only", json_object_new_array()),
			      json_text("threads"));
	struct json_object *reply = shell_call(shell, &command);
	FOR_EACH_JSON (thread, json_member(reply, "threads"))
		number_of(shell, json_member_int(thread, "tid"));
	return reply;
}

bool shell_info_threads(struct shell *shell, const char *rest)
{
	AUTO_JSON struct json_object *reply = list_threads(shell);
	if (!reply || shell_printed_json(shell, reply))
		return reply;
	struct table table = TABLE("  N", "TID", "NAME", "STATE", "ROLE", "START ROUTINE");
	FOR_EACH_JSON (thread, json_member(reply, "threads")) {
		int64_t tid = json_member_int(thread, "tid");
		table_add_format(&table, "%c %zu", tid == shell->tid ? '*' : ' ',
				 number_of(shell, tid));
		table_add_member(&table, thread, "tid");
		table_add_member(&table, thread, "name");
		table_add_member(&table, thread, "state");
		table_add_member(&table, thread, "role");
		table_add_function(&table, thread, "start_routine");
	}
	table_finish(&table, shell->out, SIZE_MAX);
	return true;
}

// By gdb's number, or else by its id. It becomes the current one.
static bool choose(struct shell *shell, const char *word, bool announce)
{
	int32_t number = 0;
	if (*word && !quantity_parse_id(word, &number))
		return shell_fail(shell, "'%s' is not a thread's number; see info threads", word);
	AUTO_JSON struct json_object *reply = list_threads(shell);
	int64_t tid = number ? number : shell->tid;
	if (number && (size_t)number <= json_count(shell->tids))
		tid = json_object_get_int64(json_object_array_get_idx(shell->tids, number - 1));
	FOR_EACH_JSON (thread, json_member(reply, "threads")) {
		if (json_member_int(thread, "tid") != tid)
			continue;
		shell->tid = tid;
		if (announce && !shell_printed_json(shell, thread)) {
			fprintf(shell->out, "thread %zu is %ld", number_of(shell, tid), tid);
			print_known(shell->out, " (", thread, "name", ")");
			fputc('\n', shell->out);
		}
		return true;
	}
	return reply && shell_fail(shell, "there is no thread %ld now; see info threads",
				   number ? number : tid);
}

static char *take_word(const char **rest)
{
	size_t length = strcspn(*rest, SPACES);
	char *word = strndup(*rest, length);
	if (!word)
		message_out_of_memory();
	*rest = after_spaces(*rest + length);
	return word;
}

bool shell_thread(struct shell *shell, const char *rest)
{
	AUTO_FREE char *word = take_word(&rest);
	if (!*word || strncmp(word, "apply", strlen(word)) != 0)
		return *rest ? shell_fail(shell, "'%s' is too much; usage: thread N", rest)
			     : choose(shell, word, true);
	AUTO_FREE char *whom = take_word(&rest);
	if (!*rest || *rest == 't')
		return shell_fail(shell, "a command is missing; usage: thread apply N|all COMMAND");
	int64_t current = shell->tid;
	shell->tid = 0;
	bool done = (strncmp(whom, "all", strlen(whom)) == 0 || choose(shell, whom, false)) &&
		    shell_execute(shell, rest);
	shell->tid = current;
	return done;
}

bool shell_backtrace(struct shell *shell, const char *rest)
{
	int32_t limit = INT32_MAX;
	if (*rest && strcmp(rest, "full") != 0 && !quantity_parse_id(rest, &limit))
		return shell_fail(shell, "'%s' is not a number of frames; usage: bt [COUNT]", rest);
	AUTO_COMMAND struct command command = shell_prepare(shell, "stacks");
	if (shell->tid)
		json_add(command.request, "thread", json_int(shell->tid));
	AUTO_JSON struct json_object *reply = shell_call(shell, &command);
	FOR_EACH_JSON (thread, json_member(reply, "threads")) {
		struct json_object *frames = json_member(thread, "frames");
		if (json_count(frames) > (size_t)limit)
			json_object_array_del_idx(frames, limit, json_count(frames) - limit);
	}
	if (reply && !shell_printed_json(shell, reply))
		command.verb->print_text(shell->out, reply, &command);
	return reply;
}
