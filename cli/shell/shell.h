// `lateattach shell`: gdb's spellings for the service's methods. Each command is a call by itself,
// so nothing of the process is held in between.
#pragma once

#include "cli/command.h"

struct shell {
	const struct command *command;
	FILE *out;
	int64_t pid;
	int64_t tid;  // The current thread; 0 for all, within `thread apply all`.
	int pidfd;    // Tells when the id may have gone to another process. -1 if there is none.
	size_t line;  // Of the script; 0 at a terminal.
	bool is_over; // It was told to quit, or the process has ended.
	struct json_object *tids; // In the order first seen, which gives gdb's numbers, from 1.
};

enum exit_status shell_run(const struct command *given, FILE *out);

// Reports a failure, and returns false. The commands below return whether they succeeded.
__attribute__((format(printf, 2, 3))) bool shell_fail(const struct shell *shell, const char *format,
						      ...);

// A request for the verb's method, with the shell's process and options.
struct command shell_prepare(const struct shell *shell, const char *verb);
static inline void shell_release(const struct command *command)
{
	json_object_put(command->request);
}
#define AUTO_COMMAND __attribute__((cleanup(shell_release)))

// The reply, to be released; or NULL, with the failure reported.
struct json_object *shell_call(struct shell *shell, const struct command *command);
// Whether the reply has been printed, because JSON was asked for.
bool shell_printed_json(const struct shell *shell, struct json_object *reply);
// Calls, and prints as the verb does.
bool shell_show(struct shell *shell, const struct command *command);

// commands.c
bool shell_execute(struct shell *shell, const char *line);
// Whole lines that begin with this one. To be released.
struct json_object *shell_complete(struct shell *shell, const char *line);

// threads.c
bool shell_backtrace(struct shell *shell, const char *rest);
bool shell_thread(struct shell *shell, const char *rest);
bool shell_info_threads(struct shell *shell, const char *rest);

// data.c
bool shell_print(struct shell *shell, const char *rest);
bool shell_whatis(struct shell *shell, const char *rest);
bool shell_info_symbol(struct shell *shell, const char *rest);
bool shell_info_address(struct shell *shell, const char *rest);
bool shell_examine(struct shell *shell, const char *rest);
struct command shell_prepare_print(const struct shell *shell, const char *expression);

#define SPACES " \t"
static inline const char *after_spaces(const char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}
