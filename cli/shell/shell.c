#include "cli/shell/shell.h"

#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "cli/call.h"
#include "cli/shell/editor.h"
#include "daemon/service/service.h"
#include "libattach/base/scope.h"

bool shell_fail(const struct shell *shell, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = text_vformat(format, arguments);
	va_end(arguments);
	fflush(shell->out);
	if (shell->line)
		message("line %zu: %s", shell->line, text);
	else
		message("%s", text);
	return false;
}

struct command shell_prepare(const struct shell *shell, const char *verb)
{
	struct command command = *shell->command;
	command.verb = verb_find(verb);
	command.request = json_object_new_object();
	json_add(command.request, "pid", json_int(shell->pid));
	if (json_member(shell->command->request, "timeout_ms"))
		json_add(command.request, "timeout_ms",
			 json_int(command_timeout_ms(shell->command)));
	return command;
}

static bool has_ended(const struct shell *shell)
{
	return poll(&(struct pollfd){ shell->pidfd, POLLIN }, 1, 0) > 0;
}

struct json_object *shell_call(struct shell *shell, const struct command *command)
{
	struct stream *none;
	AUTO_JSON struct json_object *reply =
		has_ended(shell) ? NULL : call_anywhere(command, &none);
	if (has_ended(shell)) {
		shell->is_over = true;
		shell_fail(shell, "process %ld has ended; so does this shell", shell->pid);
		return NULL;
	}
	if (!service_failed(reply))
		return json_object_get(reply);
	shell_fail(shell, "%s", json_member_text(reply, "message"));
	return NULL;
}

bool shell_printed_json(const struct shell *shell, struct json_object *reply)
{
	if (shell->command->json)
		json_print(reply, shell->out);
	return shell->command->json;
}

bool shell_show(struct shell *shell, const struct command *command)
{
	AUTO_JSON struct json_object *reply = shell_call(shell, command);
	if (reply && !shell_printed_json(shell, reply))
		command->verb->print_text(shell->out, reply, command);
	return reply;
}

// A line ends with LF, CR LF or CR, so what getline() gives can hold several.
static bool run_lines(struct shell *shell, char *text)
{
	bool all_done = true;
	while (*text && !shell->is_over) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
		*end = '\0';
		shell->line++;
		all_done &= shell_execute(shell, text);
		text = next;
	}
	return all_done;
}

// A command that fails does not end the script, but shows in the exit status.
static enum exit_status run_script(struct shell *shell)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;
	bool all_done = true;
	for (ssize_t length; !shell->is_over && (length = getline(&line, &size, stdin)) >= 0;) {
		if (strlen(line) == (size_t)length) {
			all_done &= run_lines(shell, line);
		} else {
			shell->line++;
			all_done &= shell_fail(shell, "it holds a NUL byte; give a text file");
		}
		if (fflush(shell->out) != 0)
			break;
	}
	if (ferror(stdin))
		return FAIL(EXIT_FAILED, "cannot read the script: %s; give it on standard input",
			    strerror(errno));
	return all_done ? EXIT_DONE : EXIT_FAILED;
}

static struct json_object *complete(void *shell, const char *line)
{
	return shell_complete(shell, line);
}

static enum exit_status run_at_terminal(struct shell *shell, struct json_object *process)
{
	const char *exe = json_member_text(process, "exe");
	message("process %ld, %s, runs on meanwhile; help lists the commands", shell->pid,
		exe ? exe : "of an unknown program");
	struct editor *editor = editor_create(complete, shell);
	for (const char *line; !shell->is_over && (line = editor_read(editor));) {
		shell_execute(shell, line);
		fflush(shell->out);
	}
	editor_destroy(editor);
	return EXIT_DONE;
}

enum exit_status shell_run(const struct command *given, FILE *out)
{
	AUTO_JSON struct json_object *tids = json_object_new_array();
	struct shell shell = { given, out, json_member_int(given->request, "pid"), .pidfd = -1,
			       .tids = tids };
	AUTO_COMMAND struct command command = shell_prepare(&shell, "inspect");
	json_object_array_add(json_add(command.request, "only", json_object_new_array()),
			      json_text("tools"));
	AUTO_JSON struct json_object *reply = shell_call(&shell, &command);
	if (!reply)
		return EXIT_FAILED;
	// Given a thread's id, we begin in that thread.
	shell.tid = shell.pid;
	shell.pid = json_member_int(json_member(reply, "process"), "pid");
	AUTO_CLOSE int pidfd = given->far ? -1 : (int)syscall(SYS_pidfd_open, shell.pid, 0);
	shell.pidfd = pidfd;
	return isatty(STDIN_FILENO) ? run_at_terminal(&shell, json_member(reply, "process"))
				    : run_script(&shell);
}
