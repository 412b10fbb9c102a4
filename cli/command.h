// A command line, parsed; and the verbs that it can name.
#pragma once

#include "cli/message.h"

// Options, as bits: each verb says which it takes.
enum {
	OPTION_PID = 1 << 8, // Above getopt's characters.
	OPTION_HELP = 1 << 9,
	OPTION_JSON = 1 << 10,
	OPTION_FORMAT = 1 << 11,
	OPTION_OUTPUT = 1 << 12,
	OPTION_TIMEOUT = 1 << 13,
	OPTION_ONLY = 1 << 14,
	OPTION_ALL = 1 << 15,
	OPTION_TOOL = 1 << 16,
	OPTION_KEEP = 1 << 17,
	OPTION_EXACT = 1 << 18,
	OPTION_DURATION = 1 << 19,
	OPTION_ASSUME_SECCOMP_OK = 1 << 20,
	OPTION_EVENTS = 1 << 21,
	OPTION_TREE = 1 << 22,
	OPTION_VIA = 1 << 23,
	OPTION_SOCKET = 1 << 24,
	OPTION_DAEMON = 1 << 25,
	OPTION_PERSIST = 1 << 26,
	OPTION_SINCE = 1 << 27,

	OPTIONS_SHARED = OPTION_HELP | OPTION_JSON | OPTION_FORMAT | OPTION_OUTPUT | OPTION_SOCKET |
			 OPTION_DAEMON,
	// A verb that takes these is about a process. Any other is about the daemon.
	OPTIONS_PROCESS = OPTION_PID | OPTION_TIMEOUT,
};

struct command {
	const struct verb *verb;
	struct json_object *request; // For the verb's method. To be released.
	unsigned int given;	     // OPTION_* bits.
	const char *output_path;
	const char *socket_path; // NULL for the default one, if the command goes to a daemon.
	bool json;
	int64_t duration_ms; // 0 for no limit.
};

struct verb {
	const char *name, *method;
	const char *usage, *summary, *examples;
	unsigned int options; // Besides the shared ones.
	bool takes_id;	      // That of a stream, where others take that of a process.
	// What may follow the process id: its name in the request, and in words if it is required.
	const char *operand, *required_operand;
	void (*print_text)(FILE *stream, struct json_object *reply, const struct command *command);
};

// `argv` begins with the verb. It reports wrong usage.
enum exit_status command_parse(const struct verb *verb, int argc, char **argv, struct command *ret);

bool command_is_for_daemon(const struct command *command);
// For each wait.
int64_t command_timeout_ms(const struct command *command);

void command_print_help(FILE *stream, const struct verb *verb);
