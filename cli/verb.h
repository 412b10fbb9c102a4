// A verb of the command line. Each is a file in verbs/ that has its name and ends in VERB(): there
// is no list to edit. verbs/load.c is a small model.
#pragma once

#include "cli/option.h"
#include "cli/output.h"

struct verb {
	const char *name;
	int place;	    // In --help, where the lowest comes first.
	const char *method; // That of the service, to which the request goes.
	const char *usage, *summary, *examples;

	uint32_t options;		       // OPTION_* bits, besides OPTIONS_SHARED.
	const struct option_spec *own_options; // Up to one with no name; or NULL.
	// What may follow the process id: its name in the request, and in words if it is required.
	const char *operand, *required_operand;
	bool pid_is_optional;
	bool takes_id;	   // That of a stream, where others take that of a process.
	bool follows_tree; // --tree goes to its method, and does not widen the selection.
	bool tells_logs;   // A tool's log is a message too, since among its events it would be
			   // missed.
	// For what else makes a parsed command wrong, which it reports.
	enum exit_status (*check)(const struct command *command);

	// The reply as text. Events need no view.
	void (*print_text)(FILE *stream, struct json_object *reply, const struct command *command);
	// For the reply about many, if that is not shown as each one's in turn.
	void (*print_many)(FILE *stream, struct json_object *reply, const struct command *command);
	// After --keep: how to go on. `whom` is the words that choose the processes.
	void (*print_hint)(FILE *stream, const char *whom);

	// A verb that is more than one call of its method has one of these three.
	// This returns the reply.
	struct json_object *(*ask)(const struct command *command);
	// This does it all, and begins its output by itself.
	enum exit_status (*act)(const struct command *command, struct output *output);
	// This has no method of its own, and reads what to do about one process.
	enum exit_status (*converse)(const struct command *command, FILE *stream);
};

#define VERB(id)                                                                             \
	extern const struct verb id##_verb;                                                  \
	static const struct verb *const id##_entry __attribute__((used, section("verbs"))) = \
		&id##_verb;                                                                  \
	const struct verb id##_verb

// NULL if there is none of that name.
const struct verb *verb_find(const char *name);

// The program's own --help.
void verb_print_all(FILE *stream);
