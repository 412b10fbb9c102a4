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
#define MAX_OPTIONS 64 // Of one verb.
#define FIRST_CODE 256 // Above getopt's characters.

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

static enum exit_status add_pids(struct command *command, const struct option_spec *spec,
				 const char *text)
{
	return options_add_pids(command, text);
}

static enum exit_status set_selector(struct command *command, const struct option_spec *spec,
				     const char *text)
{
	const char *name = spec->name;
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

static bool is_json(const char *format)
{
	return strcmp(format, "json") == 0 || strcmp(format, "jsonl") == 0;
}

bool options_path_is_json(const char *path)
{
	const char *dot = strrchr(path, '.');
	return dot && is_json(dot + 1);
}

static enum exit_status set_format(struct command *command, const struct option_spec *spec,
				   const char *name)
{
	command->json = is_json(name);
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

static enum exit_status set_json(struct command *command, const struct option_spec *spec,
				 const char *none)
{
	command->json = true;
	return EXIT_DONE;
}

static enum exit_status set_output(struct command *command, const struct option_spec *spec,
				   const char *path)
{
	command->output_path = strcmp(path, "-") ? path : NULL;
	return EXIT_DONE;
}

static enum exit_status set_socket(struct command *command, const struct option_spec *spec,
				   const char *path)
{
	command->socket_path = path;
	return *path ? EXIT_DONE
		     : FAIL(EXIT_USAGE, "the socket's path is empty; give one, or use --daemon");
}

static enum exit_status set_duration(struct command *command, const struct option_spec *spec,
				     const char *text)
{
	return option_read_time(spec, text, &command->duration_ms);
}

static enum exit_status set_value(struct command *command, const struct option_spec *spec,
				  const char *type)
{
	command->value = type;
	return EXIT_DONE;
}

static const struct option_spec shared[] = {
	{ "tool", "TOOL",
	  "events, calls, gpu, heap, io, locks, functions, or a\npath with a slash; may end in "
	  ":key=value,key=a+b",
	  option_add, "tools", .letter = 't', .bit = OPTION_TOOL },
	{ "wait", NULL, "have the gpu tool wait for a runtime to be loaded", .bit = OPTION_WAIT },
	{ "duration", "TIME", "stop after 500ms, 10s, 2m or plain seconds", set_duration,
	  .letter = 'd', .bit = OPTION_DURATION },
	{ "keep", NULL, "return once the tools run, and leave them in", option_set,
	  .bit = OPTION_KEEP },
	{ "persist", NULL, "leave it with the daemon, and print its id", option_set,
	  .bit = OPTION_PERSIST },
	{ "exact", NULL, "have the process wait for us, rather than drop events", option_set,
	  .bit = OPTION_EXACT },
	{ "follow", NULL, "carry the tools through fork and exec", option_set, .letter = 'f',
	  .bit = OPTION_FOLLOW },
	{ "isolate", NULL, "give each tool its own copy of all but glibc", option_set,
	  .bit = OPTION_ISOLATE },
	{ "assume-seccomp-ok", NULL, "go on under a seccomp filter that we cannot read", option_set,
	  "assume_seccomp_ok", .bit = OPTION_ASSUME_SECCOMP_OK },
	{ "limit", "BYTES", "on our memory in the process (default 256M)", option_set_size,
	  .bit = OPTION_LIMIT },
	{ "label", "KEY=TEXT", "mark what is recorded, for report --by", labels_parse,
	  .bit = OPTION_LABEL },
	{ "value", "TYPE", "the type of value to show, such as samples", set_value,
	  .bit = OPTION_VALUE },
	{ "all", NULL, "sum up nothing, and show every detail", .bit = OPTION_ALL },
	{ "pid", "PID", "a process, instead of a bare PID; or several", add_pids, .letter = 'p',
	  .bit = OPTION_PID },
	{ "name", "TEXT", "each process with that in its name", set_selector,
	  .bit = OPTION_SELECT },
	{ "cgroup", "CGROUP", "each in that cgroup, systemd unit or pod", set_selector,
	  .bit = OPTION_SELECT },
	{ "container", "ID", "each in the container whose id begins so", set_selector,
	  .bit = OPTION_SELECT },
	{ "job", "ID", "each rank of that job, or of JOB.STEP", set_selector,
	  .bit = OPTION_SELECT },
	{ "tree", NULL, "also their children, and theirs", .bit = OPTION_TREE },
	{ "rank", "RANKS", "of those, just these ranks, as 0-5,7", set_selector,
	  .bit = OPTION_SELECT },
	{ "host", "HOSTS", "of those, just on these, as node[01-04]", set_selector,
	  .bit = OPTION_SELECT },
	{ "launcher", "CMD", "reach the nodes with this; none for this host", set_selector,
	  .bit = OPTION_SELECT },
	{ "yes", NULL, "load into those of --name without asking", .letter = 'y',
	  .bit = OPTION_YES },
	{ "json", NULL, "write JSON", set_json, .bit = OPTION_JSON },
	{ "output", "FILE", "write to FILE; .json and .jsonl imply --json", set_output,
	  .letter = 'o', .bit = OPTION_OUTPUT },
	{ "format", "FORMAT", "text, json or jsonl, whatever FILE is called", set_format,
	  .bit = OPTION_FORMAT },
	{ "timeout", "TIME", "for each wait on the process (default 5s)", option_set_time,
	  "timeout_ms", .bit = OPTION_TIMEOUT },
	{ "daemon", NULL, "ask your own lateattachd, or else the system's", .bit = OPTION_DAEMON },
	{ "socket", "PATH", "ask the lateattachd that listens there", set_socket,
	  .bit = OPTION_SOCKET },
	{ "help", NULL, "show this", .letter = 'h', .bit = OPTION_HELP },
};

struct specs {
	size_t count;
	const struct option_spec *each[MAX_OPTIONS];
};

// All that the verb takes, its own first.
static struct specs specs_of(const struct verb *verb)
{
	// A command always starts in the client, and files are read there.
	bool is_local =
		verb->options & (OPTION_COMMAND | OPTION_FILES) && !(verb->options & OPTION_PID);
	uint32_t barred = is_local ? OPTION_SOCKET | OPTION_DAEMON : 0;
	struct specs specs = { 0 };
	for (const struct option_spec *own = verb->own_options; own && own->name; own++)
		specs.each[specs.count++] = own;
	FOR_EACH (spec, shared, ARRAY_SIZE(shared))
		if ((verb->options | OPTIONS_SHARED) & ~barred & spec->bit)
			specs.each[specs.count++] = spec;
	return specs;
}

void options_print_help(FILE *stream, const struct verb *verb)
{
	const char *tail = strstr(verb->usage, " -- ");
	int length = tail ? (int)(tail - verb->usage) : (int)strlen(verb->usage);
	fprintf(stream, "Usage: lateattach %s%s%.*s [OPTION...]%s\n\n%s.\n\nOptions:\n", verb->name,
		length ? " " : "", length, verb->usage, tail ? tail : "", verb->summary);
	const struct specs specs = specs_of(verb);
	for (size_t i = 0; i < specs.count; i++) {
		const struct option_spec *spec = specs.each[i];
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
	const struct specs specs = specs_of(command->verb);
	struct option options[MAX_OPTIONS + 1] = { 0 };
	char letters[2 * MAX_OPTIONS + 2] = ":", *letter = letters + 1;
	for (size_t i = 0; i < specs.count; i++) {
		const struct option_spec *spec = specs.each[i];
		options[i] = (struct option){ spec->name, spec->value != NULL, NULL,
					      FIRST_CODE + (int)i };
		if (spec->letter)
			*letter++ = spec->letter;
		if (spec->letter && spec->value)
			*letter++ = ':';
	}
	for (int found; (found = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		const struct option_spec *spec = NULL;
		for (size_t i = 0; i < specs.count; i++)
			if (found == options[i].val || found == specs.each[i]->letter)
				spec = specs.each[i];
		if (!spec)
			return refuse_option(command->verb, found, argv[optind - 1]);
		command->given |= spec->bit;
		if (spec->take && spec->take(command, spec, spec->value ? optarg : NULL))
			return EXIT_USAGE;
	}
	return EXIT_DONE;
}
