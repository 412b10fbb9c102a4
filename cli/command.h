// A command line, parsed; and the verbs that it can name.
#pragma once

#include "cli/output.h"

// Options, as bits: each verb says which it takes.
enum {
	OPTION_PID = 1ULL << 0,
	OPTION_HELP = 1ULL << 1,
	OPTION_JSON = 1ULL << 2,
	OPTION_FORMAT = 1ULL << 3,
	OPTION_OUTPUT = 1ULL << 4,
	OPTION_TIMEOUT = 1ULL << 5,
	OPTION_ONLY = 1ULL << 6,
	OPTION_ALL = 1ULL << 7,
	OPTION_TOOL = 1ULL << 8,
	OPTION_KEEP = 1ULL << 9,
	OPTION_EXACT = 1ULL << 10,
	OPTION_DURATION = 1ULL << 11,
	OPTION_ASSUME_SECCOMP_OK = 1ULL << 12,
	OPTION_EVENTS = 1ULL << 13,
	OPTION_TREE = 1ULL << 14,
	OPTION_VIA = 1ULL << 15,
	OPTION_SOCKET = 1ULL << 16,
	OPTION_DAEMON = 1ULL << 17,
	OPTION_PERSIST = 1ULL << 18,
	OPTION_SINCE = 1ULL << 19,
	OPTION_THREAD = 1ULL << 20,
	OPTION_DUMP = 1ULL << 24,
	OPTION_WHERE = 1ULL << 25,
	OPTION_HEX = 1ULL << 26,
	OPTION_UNCUT = 1ULL << 27,
	OPTION_SAMPLE = 1ULL << 21,
	OPTION_LIMIT = 1ULL << 22,
	OPTION_SNAPSHOT = 1ULL << 23,
	OPTION_EVERY = 1ULL << 28,
	OPTION_FUNCTIONS = 1ULL << 29,
	OPTION_CONSISTENT = 1ULL << 30,
	OPTION_NO_STOP = 1ULL << 31,
	OPTION_ISOLATE = 1ULL << 32,
	OPTION_PROFILES = 1ULL << 33, // No option, but the formats of a profile.
	OPTION_VALUE = 1ULL << 34,
	OPTION_SELECT =
		1ULL << 35, // --name, --cgroup, --container, --job, --rank, --host, --launcher
	OPTION_YES = 1ULL << 46,
	OPTION_LABEL = 1ULL << 62,
	OPTION_BY = 1ULL << 61,
	OPTION_WALL = 1ULL << 36,
	OPTION_FREQUENCY = 1ULL << 37,
	OPTION_SAMPLER = 1ULL << 38,
	OPTION_DIFF = 1ULL << 39,
	OPTION_FAIL_ABOVE = 1ULL << 40,
	OPTION_FILTERS = 1ULL << 41, // --focus, --drop and --collapse
	OPTION_CALLERS = 1ULL << 42,
	OPTION_CALLEES = 1ULL << 43,
	OPTION_CALLS = 1ULL << 56,
	OPTION_GPU = 1ULL << 57,
	OPTION_WAIT = 1ULL << 52,
	OPTION_FILES = 1ULL << 58,  // No option, but `FILE...`.
	OPTION_TRACES = 1ULL << 59, // No option, but the formats of a trace.
	OPTION_TRACEPOINT = 1ULL << 60,
	OPTION_FOLLOW = 1ULL << 45,
	OPTION_COMMAND = 1ULL << 44, // No option, but `-- CMD`.

	OPTIONS_SHARED = OPTION_HELP | OPTION_JSON | OPTION_FORMAT | OPTION_OUTPUT | OPTION_SOCKET |
			 OPTION_DAEMON,
	OPTIONS_FOR_PROFILES = OPTION_VALUE | OPTION_DIFF | OPTION_FAIL_ABOVE | OPTION_FILTERS |
			       OPTION_CALLERS | OPTION_CALLEES,
	// A verb that takes these is about a process. Any other is about the daemon.
	OPTIONS_PROCESS = OPTION_PID | OPTION_SELECT | OPTION_TREE | OPTION_TIMEOUT,
};

struct command {
	const struct verb *verb;
	struct json_object *request;   // For the verb's method. To be released.
	struct json_object *calls;     // Within that, the tool that --calls stands for.
	struct json_object *own;       // Likewise released: lists that are not for the method.
	struct json_object *selection; // Likewise: the request for Ps.
	bool many;	// It is about a selection, however few that takes, and not just one PID.
	uint64_t given; // OPTION_* bits.
	const char *output_path;
	const char *format, *value; // As given, or NULL.
	const char *socket_path;    // NULL for the default one, if the command goes to a daemon.
	char **launch;		    // The command to start, in place of a process id; or NULL.
	char **files;		    // Those to read; NULL ends them.
	const struct trace_format *trace_format; // NULL unless events are to be written so.
	bool json;
	bool only_prints;    // Nothing is to be drawn from the reply, or merged with it.
	int64_t duration_ms; // 0 for no limit.

	int argc; // The command line from the verb on, for other nodes.
	char **argv;
	const char *launcher;	       // As given, or NULL.
	bool is_on_node;	       // A launcher has started us, and its front reads our JSON.
	const struct far_process *far; // The process, if it is on another node.
};

struct verb {
	const char *name, *method;
	const char *usage, *summary, *examples;
	uint64_t options; // Besides the shared ones.
	bool takes_id;	  // That of a stream, where others take that of a process.
	// What may follow the process id: its name in the request, and in words if it is required.
	const char *operand, *required_operand;
	// For a verb that has no method of its own, and reads what to do.
	enum exit_status (*converse)(const struct command *command, FILE *stream);
	// For one that asks nothing of the service, and begins its output by itself.
	enum exit_status (*act)(const struct command *command, struct output *output);
	bool pid_is_optional;
	// For a verb that takes more than one call of its method. Returns the reply.
	struct json_object *(*ask)(const struct command *command);
	void (*print_text)(FILE *stream, struct json_object *reply, const struct command *command);
	// For the reply about many, if that is not shown as each one's in turn.
	void (*print_many)(FILE *stream, struct json_object *reply, const struct command *command);
};

// `argv` begins with the verb. It reports wrong usage.
enum exit_status command_parse(const struct verb *verb, int argc, char **argv, struct command *ret);
void command_deinit(struct command *command);

// On a node, sends a result to the front at once.
void command_tell_front(struct json_object *result);

bool command_is_for_daemon(const struct command *command);
// For each wait.
int64_t command_timeout_ms(const struct command *command);
