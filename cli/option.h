// An option of the command line, and the usual ways to put its value in the request.
#pragma once

#include "cli/message.h"

// Those that several verbs share, as bits. options.c has their table.
enum {
	OPTION_PID = 1 << 0,
	OPTION_HELP = 1 << 1,
	OPTION_JSON = 1 << 2,
	OPTION_FORMAT = 1 << 3,
	OPTION_OUTPUT = 1 << 4,
	OPTION_TIMEOUT = 1 << 5,
	OPTION_SOCKET = 1 << 6,
	OPTION_DAEMON = 1 << 7,
	OPTION_SELECT = 1 << 8, // --name, --cgroup, --container, --job, --rank, --host, --launcher
	OPTION_TREE = 1 << 9,
	OPTION_YES = 1 << 10,
	OPTION_ALL = 1 << 11,
	OPTION_TOOL = 1 << 12,
	OPTION_WAIT = 1 << 13,
	OPTION_DURATION = 1 << 14,
	OPTION_KEEP = 1 << 15,
	OPTION_PERSIST = 1 << 16,
	OPTION_EXACT = 1 << 17,
	OPTION_FOLLOW = 1 << 18,
	OPTION_ISOLATE = 1 << 19,
	OPTION_ASSUME_SECCOMP_OK = 1 << 20,
	OPTION_LIMIT = 1 << 21,
	OPTION_LABEL = 1 << 22,
	OPTION_VALUE = 1 << 23,

	// These are no options, but other things that a verb takes.
	OPTION_COMMAND = 1 << 24,  // `-- CMD`
	OPTION_FILES = 1 << 25,	   // `FILE...`
	OPTION_PROFILES = 1 << 26, // The formats of a profile.
	OPTION_TRACES = 1 << 27,   // The formats of a trace.

	OPTIONS_SHARED = OPTION_HELP | OPTION_JSON | OPTION_FORMAT | OPTION_OUTPUT | OPTION_SOCKET |
			 OPTION_DAEMON,
	// A verb that takes these is about a process. Any other is about the daemon.
	OPTIONS_PROCESS = OPTION_PID | OPTION_SELECT | OPTION_TREE | OPTION_TIMEOUT,
};

struct command;
struct option_spec;

// What an option does to a command. `text` is NULL for a switch. It reports wrong usage.
typedef enum exit_status option_taker(struct command *command, const struct option_spec *spec,
				      const char *text);

struct option_spec {
	const char *name;
	const char *value; // What --help calls it, by which shells complete it; NULL for a switch.
	const char *help;
	option_taker *take;    // A shared one's bit may be all that it needs.
	const char *parameter; // Its name in the request, if that is not its own.
	char letter;
	uint32_t bit;	      // Of a shared one.
	const char *what;     // For a number: it ends the complaint "'TEXT' is not ...".
	const char *if_twice; // The remedy, where a second value must not replace the first.
};

option_taker option_set;	// The text; or true, for a switch.
option_taker option_set_number; // From 1.
option_taker option_set_count;	// From 0.
option_taker option_set_size;	// In bytes.
option_taker option_set_time;	// In milliseconds.
option_taker option_add;	// To a list.
option_taker option_add_each;	// Likewise, each part between commas.

// Pieces of those, for other takers. The first returns the item.
struct json_object *option_append(struct json_object *object, const char *key, const char *text);
void option_append_each(struct json_object *object, const char *key, const char *list);
enum exit_status option_read_time(const struct option_spec *spec, const char *text,
				  int64_t *ms_ret);
