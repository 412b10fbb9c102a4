#include "cli/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/labels/labels.h"
#include "cli/quantity.h"
#include "cli/trace/format.h"
#include "profile/formats.h"
#include "proto/macros.h"

#define HELP_COLUMN 27
#define FIRST_CODE 256 // Above getopt's characters.

static const struct option_spec {
	uint64_t bit;
	char letter;
	const char *name, *value, *help;
	const char *parameter; // For a switch or a text that goes into the request: its name there.
} specs[] = {
	{ OPTION_ONLY, 0, "only", "PART,...",
	  "just: namespaces, threads, tls, keys, memory,\nruntimes, gpu, tools" },
	{ OPTION_ALL, 0, "all", NULL, "sum up nothing, and show every detail" },
	{ OPTION_THREAD, 0, "thread", "TID", "just that thread" },
	{ OPTION_HEX, 'x', "hex", NULL, "show integers and characters in hexadecimal", "hex" },
	{ OPTION_UNCUT, 0, "all", NULL, "go on past 200 elements and 4,096 bytes", "all" },
	{ OPTION_DUMP, 0, "dump", "BYTES", "EXPR is an address: show the memory there" },
	{ OPTION_WHERE, 0, "where", NULL, "EXPR is an address: say what it is", "where" },
	{ OPTION_CALLS, 0, "calls", "PATTERN", "calls to these functions, as in 'MPI_*,read'" },
	{ OPTION_GPU, 0, "gpu", NULL, "GPU API calls, queues, kernels and copies" },
	{ OPTION_WAIT, 0, "wait", NULL, "have the gpu tool wait for a runtime to be loaded" },
	{ OPTION_TRACEPOINT, 0, "tracepoint", "NAME", "also the kernel's, as in 'amdgpu:*'" },
	{ OPTION_TOOL, 't', "tool", "TOOL", "events, or a path; may end in :key=value,key=value" },
	{ OPTION_EVENTS, 0, "events", "GROUP,...",
	  "just: namespace, library, tls, thread, process" },
	{ OPTION_CONSISTENT, 0, "consistent", NULL, "all threads as they were at one instant",
	  "consistent" },
	{ OPTION_NO_STOP, 0, "no-stop", NULL, "stop no thread, even if frames are then missing",
	  "no_stop" },
	{ OPTION_VIA, 0, "via", "ROUTE", "uprobe_multi, uprobe, breakpoint or snapshots", "via" },
	{ OPTION_DURATION, 'd', "duration", "TIME", "stop after 500ms, 10s, 2m or plain seconds" },
	{ OPTION_KEEP, 0, "keep", NULL, "return once the tools run, and leave them in", "keep" },
	{ OPTION_PERSIST, 0, "persist", NULL, "leave it with the daemon, and print its id",
	  "persist" },
	{ OPTION_SINCE, 0, "since", "SEQ", "begin after that event, not with a fresh replay" },
	{ OPTION_EXACT, 0, "exact", NULL, "have the process wait for us, rather than drop events",
	  "exact" },
	{ OPTION_FOLLOW, 'f', "follow", NULL, "carry the tools through fork and exec", "follow" },
	{ OPTION_ISOLATE, 0, "isolate", NULL, "give each tool its own copy of all but glibc",
	  "isolate" },
	{ OPTION_ASSUME_SECCOMP_OK, 0, "assume-seccomp-ok", NULL,
	  "go on under a seccomp filter that we cannot read", "assume_seccomp_ok" },
	{ OPTION_WALL, 0, "wall", NULL, "elapsed time, so blocked threads count too", "wall" },
	{ OPTION_FREQUENCY, 'F', "frequency", "HZ",
	  "samples a second of each thread (default 99)" },
	{ OPTION_SAMPLER, 0, "via", "SAMPLER",
	  "perf or ptrace; for --calls: wrappers,\nentries, instrumentation or uprobes", "via" },
	{ OPTION_FUNCTIONS, 0, "calls", "PATTERN", "count and time these, as in 'MPI_*,read'",
	  "calls" },
	{ OPTION_SAMPLE, 0, "sample", "BYTES", "estimate from a block in so many, as 512K" },
	{ OPTION_SNAPSHOT, 0, "snapshot", NULL, "after --keep: what has grown since the last",
	  "snapshot" },
	{ OPTION_EVERY, 0, "every", "TIME", "take a snapshot that often" },
	{ OPTION_LIMIT, 0, "limit", "BYTES", "on our memory in the process (default 256M)" },
	{ OPTION_LABEL, 0, "label", "KEY=TEXT", "mark what is recorded, for report --by" },
	{ OPTION_BY, 0, "by", "LABEL", "a timeline with a row for each value of it", "by" },
	{ OPTION_DIFF, 0, "diff", "FILE", "show the change from that profile or merged view",
	  "diff" },
	{ OPTION_FAIL_ABOVE, 0, "fail-above", "PERCENT",
	  "fail if the total or a function has grown more", "fail_above" },
	{ OPTION_FILTERS, 0, "focus", "REGEX", "only stacks that have such a function", "focus" },
	{ OPTION_FILTERS, 0, "drop", "REGEX", "leave out such frames; their callers pay", "drop" },
	{ OPTION_FILTERS, 0, "collapse", "REGEX", "what such a function calls counts as its own",
	  "collapse" },
	{ OPTION_CALLERS, 0, "callers", "REGEX", "list who calls such functions", "callers" },
	{ OPTION_CALLEES, 0, "callees", "REGEX", "list what such functions call", "callees" },
	{ OPTION_VALUE, 0, "value", "TYPE", "the type of value to show, such as samples" },
	{ OPTION_PID, 'p', "pid", "PID", "a process, instead of a bare PID; or several" },
	{ OPTION_SELECT, 0, "name", "TEXT", "each process with that in its name" },
	{ OPTION_SELECT, 0, "cgroup", "CGROUP", "each in that cgroup, systemd unit or pod" },
	{ OPTION_SELECT, 0, "container", "ID", "each in the container whose id begins so" },
	{ OPTION_SELECT, 0, "job", "ID", "each rank of that job, or of JOB.STEP" },
	{ OPTION_TREE, 0, "tree", NULL, "also their children, and theirs" },
	{ OPTION_SELECT, 0, "rank", "RANKS", "of those, just these ranks, as 0-5,7" },
	{ OPTION_SELECT, 0, "host", "HOSTS", "of those, just on these, as node[01-04]" },
	{ OPTION_SELECT, 0, "launcher", "CMD", "reach the nodes with this; none for this host" },
	{ OPTION_YES, 'y', "yes", NULL, "load into those of --name without asking" },
	{ OPTION_JSON, 0, "json", NULL, "write JSON" },
	{ OPTION_OUTPUT, 'o', "output", "FILE", "write to FILE; .json and .jsonl imply --json" },
	{ OPTION_FORMAT, 0, "format", "FORMAT", "text, json or jsonl, whatever FILE is called" },
	{ OPTION_TIMEOUT, 0, "timeout", "TIME", "for each wait on the process (default 5s)" },
	{ OPTION_DAEMON, 0, "daemon", NULL, "ask your own lateattachd, or else the system's" },
	{ OPTION_SOCKET, 0, "socket", "PATH", "ask the lateattachd that listens there" },
	{ OPTION_HELP, 'h', "help", NULL, "show this" },
};

static int code_of(const struct option_spec *spec)
{
	return FIRST_CODE + (int)(spec - specs);
}

static bool takes(const struct verb *verb, const struct option_spec *spec)
{
	// A command always starts in the client, and files are read there.
	bool is_local =
		verb->options & (OPTION_COMMAND | OPTION_FILES) && !(verb->options & OPTION_PID);
	uint64_t barred = is_local ? OPTION_SOCKET | OPTION_DAEMON : 0;
	return (verb->options | OPTIONS_SHARED) & ~barred & spec->bit;
}

void options_print_help(FILE *stream, const struct verb *verb)
{
	const char *tail = strstr(verb->usage, " -- ");
	int length = tail ? (int)(tail - verb->usage) : (int)strlen(verb->usage);
	fprintf(stream, "Usage: lateattach %s%s%.*s [OPTION...]%s\n\n%s.\n\nOptions:\n", verb->name,
		length ? " " : "", length, verb->usage, tail ? tail : "", verb->summary);
	FOR_EACH (spec, specs, ARRAY_SIZE(specs)) {
		if (!takes(verb, spec))
			continue;
		int width = spec->letter ? fprintf(stream, "  -%c, ", spec->letter)
					 : fprintf(stream, "      ");
		width += fprintf(stream, "--%s %s", spec->name, spec->value ? spec->value : "");
		for (const char *line = spec->help; *line; width = 0) {
			int size = (int)strcspn(line, "\n");
			fprintf(stream, "%*s%.*s\n", HELP_COLUMN - width, "", size, line);
			line += size + (line[size] == '\n');
		}
		if (spec->bit == OPTION_FORMAT && verb->options & OPTION_TRACES)
			fprintf(stream, "%*sfor events, also ctf (.ctf) or perfetto (.pftrace)\n",
				HELP_COLUMN, "");
		if (spec->bit == OPTION_FORMAT && verb->options & OPTION_PROFILES)
			fprintf(stream,
				"%*sfor profiles, also pprof (.pb.gz), folded, html\n%*sor "
				"speedscope (.speedscope.json)\n",
				HELP_COLUMN, "", HELP_COLUMN, "");
	}
	fprintf(stream, "\nExamples:\n%s", verb->examples);
}

// The request holds the caller's bytes as they are: a path need not be UTF-8.
static void append(struct json_object *request, const char *key, const char *text, size_t length)
{
	struct json_object *list = json_member(request, key);
	json_object_array_add(list ? list : json_add(request, key, json_object_new_array()),
			      json_object_new_string_len(text, (int)length));
}

static void append_each(struct json_object *request, const char *key, const char *list)
{
	do {
		size_t length = strcspn(list, ",");
		append(request, key, list, length);
		list += length;
	} while (*list++);
}

enum exit_status options_add_pids(struct command *command, const char *text)
{
	struct json_object *pids =
		json_member(command->selection, "pids")
			?: json_add(command->selection, "pids", json_object_new_array());
	const char *at = text;
	do {
		char word[32];
		int length = (int)strcspn(at, ",");
		int32_t pid;
		if (snprintf(word, sizeof(word), "%.*s", length, at) >= (int)sizeof(word) ||
		    !quantity_parse_id(word, &pid))
			return FAIL(EXIT_USAGE,
				    "'%s' is not a process id; give a number, as ps shows it, or "
				    "use --name",
				    text);
		json_object_array_add(pids, json_int(pid));
		at += length;
	} while (*at++);
	return EXIT_DONE;
}

static enum exit_status set_selector(struct command *command, const char *name, const char *text)
{
	bool is_launcher = strcmp(name, "launcher") == 0;
	if (is_launcher ? command->launcher != NULL : json_member(command->selection, name) != NULL)
		return FAIL(EXIT_USAGE, "--%s is given twice; give it once", name);
	if (!*text)
		return FAIL(EXIT_USAGE, "the %s is empty; give one, or leave out --%s", name, name);
	if (is_launcher)
		command->launcher = text;
	else
		json_add(command->selection, name, json_object_new_string(text));
	return EXIT_DONE;
}

enum exit_status options_set_number(struct command *command, const char *key, const char *text,
				    int64_t least, const char *what)
{
	int64_t number;
	if (!quantity_parse_count(text, &number) || number < least)
		return FAIL(EXIT_USAGE, "'%s' is not %s", text, what);
	json_object_object_add(command->request, key, json_int(number));
	return EXIT_DONE;
}

// All patterns go to one copy of the tool, so that a call is told once if several match it.
static enum exit_status add_calls(struct command *command, const char *pattern)
{
	if (!*pattern)
		return FAIL(EXIT_USAGE, "the pattern is empty; give one, as in --calls 'MPI_*'");
	if (!command->calls) {
		append(command->request, "tools", "", 0);
		struct json_object *tools = json_member(command->request, "tools");
		command->calls = json_object_array_get_idx(tools, json_count(tools) - 1);
	}
	const char *before = json_object_get_string(command->calls);
	char *tool;
	if (asprintf(&tool, "%s%s%s", before, *before ? "+" : "calls:match=", pattern) < 0)
		message_out_of_memory();
	for (char *comma = tool; (comma = strchr(comma, ','));)
		*comma = '+';
	json_object_set_string(command->calls, tool);
	free(tool);
	return EXIT_DONE;
}

bool options_format_is_json(const char *format)
{
	return strcmp(format, "json") == 0 || strcmp(format, "jsonl") == 0;
}

static enum exit_status set_format(struct command *command, const char *name)
{
	command->json = options_format_is_json(name);
	command->format = name;
	if (command->verb->options & OPTION_TRACES)
		command->trace_format = trace_format_named(name);
	bool profiles = command->verb->options & OPTION_PROFILES;
	if (command->json || command->trace_format || strcmp(command->format, "text") == 0 ||
	    (profiles && profile_format_named(command->format)))
		return EXIT_DONE;
	return FAIL(EXIT_USAGE, "'%s' is not a format; use text, json%s%s", command->format,
		    command->verb->options & OPTION_TRACES ? ", ctf, perfetto" : "",
		    profiles ? ", pprof, folded, speedscope or html" : " or jsonl");
}

static enum exit_status set_size(struct command *command, const struct option_spec *spec,
				 const char *text)
{
	int64_t bytes;
	if (!quantity_parse_size(text, &bytes))
		return FAIL(EXIT_USAGE,
			    "'%s' is not a size for --%s; write it as 4096, 512K or 64M", text,
			    spec->name);
	json_object_object_add(command->request, spec->name, json_int(bytes));
	return EXIT_DONE;
}

static enum exit_status set_time(struct command *command, const struct option_spec *spec,
				 const char *text)
{
	int64_t ms;
	if (!quantity_parse_duration(text, &ms))
		return FAIL(EXIT_USAGE, "'%s' is not a time for --%s; write it as 500ms, 10s or 2m",
			    text, spec->name);
	if (spec->bit == OPTION_DURATION)
		command->duration_ms = ms;
	else
		json_object_object_add(command->request,
				       spec->bit == OPTION_EVERY ? "every_ms" : "timeout_ms",
				       json_int(LESSER(ms, INT32_MAX)));
	return EXIT_DONE;
}

static enum exit_status apply(struct command *command, const struct option_spec *spec,
			      const char *value)
{
	bool again = command->given & spec->bit;
	if (spec->bit == OPTION_FILTERS && json_member(command->request, spec->parameter))
		return FAIL(EXIT_USAGE, "--%s is given twice; join the patterns with |",
			    spec->name);
	command->given |= spec->bit;
	if (spec->parameter)
		json_object_object_add(command->request, spec->parameter,
				       spec->value ? json_object_new_string(value)
						   : json_object_new_boolean(true));
	switch (spec->bit) {
	case OPTION_PID:
		return options_add_pids(command, value);
	case OPTION_SELECT:
		return set_selector(command, spec->name, value);
	case OPTION_LABEL:
		return labels_parse(command, value);
	case OPTION_SINCE:
		return options_set_number(command, "since", value, 0,
					  "an event's seq; give a number, as --json shows it");
	case OPTION_THREAD:
		return options_set_number(command, "thread", value, 1,
					  "a thread's id; give a number, as inspect shows it");
	case OPTION_DUMP:
		return options_set_number(command, "dump", value, 1,
					  "a size; give a number of bytes");
	case OPTION_SOCKET:
		if (!*value)
			return FAIL(EXIT_USAGE,
				    "the socket's path is empty; give one, or use --daemon");
		command->socket_path = value;
		break;
	case OPTION_SAMPLE:
	case OPTION_LIMIT:
		return set_size(command, spec, value);
	case OPTION_FUNCTIONS:
		if (again)
			return FAIL(EXIT_USAGE, "--calls is given twice; put a comma between them");
		break;
	case OPTION_EVERY:
	case OPTION_DURATION:
	case OPTION_TIMEOUT:
		return set_time(command, spec, value);
	case OPTION_ONLY:
	case OPTION_EVENTS:
	case OPTION_TRACEPOINT:
		append_each(spec->bit == OPTION_TRACEPOINT ? command->own : command->request,
			    spec->name, value);
		break;
	case OPTION_TOOL:
		append(command->request, "tools", value, strlen(value));
		break;
	case OPTION_CALLS:
		return add_calls(command, value);
	case OPTION_GPU:
		if (!again)
			append(command->request, "tools", "gpu", strlen("gpu"));
		break;
	case OPTION_OUTPUT:
		command->output_path = strcmp(value, "-") ? value : NULL;
		break;
	case OPTION_JSON:
		command->json = true;
		break;
	case OPTION_FORMAT:
		return set_format(command, value);
	case OPTION_FREQUENCY:
		return options_set_number(command, "frequency", value, 1,
					  "a frequency; give a number of samples a second");
	case OPTION_VALUE:
		command->value = value;
		break;
	default:
		break;
	}
	return EXIT_DONE;
}

static enum exit_status refuse_option(const struct verb *verb, int found, const char *word)
{
	// Within a cluster of letters getopt has not moved past the word yet.
	char letter[] = { '-', (char)optopt, '\0' };
	if (found == '?' && optopt >= FIRST_CODE)
		return FAIL(EXIT_USAGE, "%s takes no value after %.*s; leave it out", verb->name,
			    (int)strcspn(word, "="), word);
	const char *name = optopt > 0 && optopt < FIRST_CODE ? letter : word;
	return FAIL(EXIT_USAGE, "%s %s %s; see lateattach %s --help", verb->name,
		    found == ':' ? "needs a value after" : "has no option", name, verb->name);
}

enum exit_status options_parse(struct command *command, int argc, char **argv)
{
	struct option options[ARRAY_SIZE(specs) + 1] = { 0 }, *option = options;
	char letters[2 * ARRAY_SIZE(specs) + 2] = ":", *letter = letters + 1;
	FOR_EACH (spec, specs, ARRAY_SIZE(specs)) {
		if (!takes(command->verb, spec))
			continue;
		*option++ = (struct option){ spec->name, spec->value != NULL, NULL, code_of(spec) };
		if (spec->letter)
			*letter++ = spec->letter;
		if (spec->letter && spec->value)
			*letter++ = ':';
	}
	for (int found; (found = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		const struct option_spec *spec = NULL;
		FOR_EACH (each, specs, ARRAY_SIZE(specs))
			if (found == code_of(each) || found == each->letter)
				spec = each;
		enum exit_status status =
			spec ? apply(command, spec, optarg)
			     : refuse_option(command->verb, found, argv[optind - 1]);
		if (status)
			return status;
	}
	return EXIT_DONE;
}
