// A command line, parsed.
#pragma once

#include "cli/text.h"
#include "cli/verb.h"

struct command {
	const struct verb *verb;
	struct json_object *request;   // For the verb's method. To be released.
	struct json_object *own;       // Likewise released: what is not for the method.
	struct json_object *selection; // Likewise: the request for Ps.
	bool many;	// It is about a selection, however few that takes, and not just one PID.
	uint32_t given; // OPTION_* bits.
	const char *output_path;
	const char *format, *value; // As given, or NULL.
	const char *socket_path;    // NULL for the default one, if the command goes to a daemon.
	char **launch;		    // The command to start, in place of a process id; or NULL.
	char **files;		    // Those to read; NULL ends them.
	const struct trace_format *trace_format; // NULL unless events are to be written so.
	bool json;
	bool only_prints;    // Nothing is to be drawn from the reply, or merged with it.
	int64_t duration_ms; // 0 for no limit.
	int64_t start_ns;    // Before any event of a new attachment.

	int argc; // The command line from the verb on, for other nodes.
	char **argv;
	const char *launcher; // As given, or NULL.
	bool is_on_node;      // A launcher has started us, and its front reads our JSON.
	bool is_front;	      // The replies are from other nodes, where an id is of no use.
	const struct far_process *far; // The process, if it is on another node.
};

// `argv` begins with the verb. It reports wrong usage.
enum exit_status command_parse(const struct verb *verb, int argc, char **argv, struct command *ret);
void command_deinit(struct command *command);

// On a node, sends a result to the front at once.
void command_tell_front(struct json_object *result);

bool command_is_for_daemon(const struct command *command);
// For each wait.
int64_t command_timeout_ms(const struct command *command);
