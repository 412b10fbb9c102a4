#include <fcntl.h>
#include <lateattach/lateattach.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/follow.h"
#include "cli/output.h"
#include "cli/views.h"
#include "daemon/service/service.h"
#include "proto/macros.h"

static const struct verb verbs[] = {
	{
		.name = "inspect",
		.method = "Inspect",
		.usage = "PID",
		.summary = "Show libraries, threads, TLS, keys and tools, with no stop",
		.examples = "  lateattach inspect 4242\n"
			    "  lateattach inspect 4242 --only threads,tls --all\n"
			    "  lateattach inspect 4242 --json | jq '.threads[].name'\n",
		.options = OPTION_ONLY | OPTION_ALL,
		.print_text = view_inspect,
	},
	{
		.name = "watch",
		.method = "Watch",
		.usage = "PID",
		.summary = "Follow libraries and threads from the kernel, with nothing loaded",
		.examples = "  lateattach watch 4242\n"
			    "  lateattach watch 4242 --events library -d 1m -o loads.jsonl\n"
			    "  lateattach watch 4242 --tree --events process\n",
		.options = OPTION_EVENTS | OPTION_TREE | OPTION_VIA | OPTION_DURATION,
	},
	{
		.name = "attach",
		.method = "Attach",
		.usage = "PID --tool TOOL...",
		.summary = "Start tools, replay what they missed, and stream until Ctrl-C",
		.examples =
			"  lateattach attach 4242 --tool events\n"
			"  lateattach attach 4242 --tool events:only=thread -d 10s -o run.jsonl\n"
			"  lateattach attach 4242 --tool ./mine.so --keep\n"
			"  lateattach attach 4242        # read on from tools that were kept\n",
		.options = OPTION_TOOL | OPTION_DURATION | OPTION_KEEP | OPTION_EXACT |
			   OPTION_ASSUME_SECCOMP_OK,
		.print_text = view_kept,
	},
	{
		.name = "detach",
		.method = "Detach",
		.usage = "PID [TOOL]",
		.summary = "Finish one tool, or all",
		.examples = "  lateattach detach 4242\n"
			    "  lateattach detach 4242 events\n",
		.operand = "tool",
		.print_text = view_detach,
	},
	{
		.name = "load",
		.method = "Load",
		.usage = "PID LIB.so",
		.summary = "Load a plain library, and wait for its constructors",
		.examples = "  lateattach load 4242 ./libfix.so\n",
		.options = OPTION_ASSUME_SECCOMP_OK,
		.operand = "path",
		.required_operand = "a library",
		.print_text = view_load,
	},
};

static void print_help(FILE *stream)
{
	fputs("Usage: lateattach COMMAND PID [OPTION...]\n\n"
	      "Look into a running process, and run tools in it as if they had been there\n"
	      "from its start.\n\nCommands:\n",
	      stream);
	FOR_EACH (verb, verbs, ARRAY_SIZE(verbs))
		fprintf(stream, "  %-9s%s\n", verb->name, verb->summary);
	fputs("\nExamples:\n", stream);
	FOR_EACH (verb, verbs, ARRAY_SIZE(verbs))
		fprintf(stream, "%.*s\n", (int)strcspn(verb->examples, "\n"), verb->examples);
	fputs("\n`lateattach COMMAND --help` lists its options; `--version` gives the version.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
	      stream);
}

static enum exit_status close_stdout(void)
{
	return output_close(&(struct output){ stdout }, EXIT_DONE);
}

static void mention_thread_id(struct json_object *request, struct json_object *reply)
{
	struct json_object *process = json_member(reply, "process");
	int64_t asked = json_member_int(request, "pid");
	int64_t pid = json_member_int(process ? process : reply, "pid");
	if (asked != pid)
		message("%ld is a thread of process %ld, so that process is used", asked, pid);
}

static enum exit_status print_reply(const struct command *command, struct json_object *reply,
				    struct output *output)
{
	// We are about to exit, which is quicker than freeing a large reply piece by piece.
	__attribute__((used, unused)) static struct json_object *kept_to_the_end;
	kept_to_the_end = json_object_get(reply);

	enum exit_status status = output_begin(output);
	if (status)
		return status;
	if (!command->json)
		command->verb->print_text(output->stream, reply, command);
	else
		json_print(reply, output->stream);
	return EXIT_DONE;
}

static enum exit_status stream_events(const struct command *command, struct json_object *reply,
				      struct service_stream *stream, struct output *output)
{
	bool kept = json_member_int(reply, "kept");
	if (json_member(reply, "tools") && !command->duration_ms && isatty(STDERR_FILENO))
		message(kept ? "reading on; Ctrl-C leaves the tools in"
			     : "attached; Ctrl-C detaches");
	return follow(stream, command, output);
}

// With both --keep and -d, we read on for that long from the tools that we have just left in.
static enum exit_status read_on(const struct command *command, struct output *output)
{
	json_object_object_del(command->request, "keep");
	json_object_object_del(command->request, "tools");
	struct service_stream *stream;
	AUTO_JSON struct json_object *reply =
		service_call(command->verb->method, command->request, &stream);
	if (service_failed(reply))
		return FAIL(EXIT_FAILED, "the tools are in, but cannot be read: %s",
			    json_member_text(reply, "message"));
	return stream_events(command, reply, stream, output);
}

static enum exit_status call(const struct command *command, struct output *output)
{
	struct service_stream *stream;
	AUTO_JSON struct json_object *reply =
		service_call(command->verb->method, command->request, &stream);
	if (service_failed(reply))
		return message_failure(reply);
	mention_thread_id(command->request, reply);
	if (stream && !(command->given & OPTION_KEEP))
		return stream_events(command, reply, stream, output);
	AUTO_JSON struct json_object *end = stream ? service_stream_close(stream) : NULL;
	if (service_failed(end))
		return message_failure(end);
	return command->duration_ms ? read_on(command, output)
				    : print_reply(command, reply, output);
}

static enum exit_status run(const struct command *command)
{
	if (command->given & OPTION_HELP) {
		command_print_help(stdout, command->verb);
		return close_stdout();
	}
	struct output output;
	enum exit_status status = output_open(&output, command->output_path);
	return status ? status : output_close(&output, call(command, &output));
}

static bool is_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static const struct verb *find_verb(const char *name)
{
	FOR_EACH (verb, verbs, ARRAY_SIZE(verbs))
		if (strcmp(verb->name, name) == 0)
			return verb;
	return NULL;
}

// If a standard descriptor were free, the target's memory could be opened there, and printed into.
static bool occupy_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY | O_CLOEXEC) != fd)
			return false;
	return true;
}

// A watch can need a descriptor for each thread, and several for each process of a tree.
static void allow_many_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int main(int argc, char **argv)
{
	if (!occupy_standard_descriptors())
		return EXIT_FAILED;
	allow_many_descriptors();
	// A write that fails is reported, after a proper detach.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	if (argc < 2)
		return FAIL(EXIT_USAGE, "no command was given; see lateattach --help");
	if (strcmp(argv[1], "--version") == 0) {
		printf("lateattach %s\n", latt_version());
		return close_stdout();
	}
	if (is_help(argv[1]) && argc == 2) {
		print_help(stdout);
		return close_stdout();
	}
	const char *name = is_help(argv[1]) ? argv[2] : argv[1];
	const struct verb *verb = find_verb(name);
	if (!verb)
		return FAIL(EXIT_USAGE, "'%s' is not a command; see lateattach --help", name);
	if (is_help(argv[1]))
		return run(&(struct command){ verb, .given = OPTION_HELP });

	struct command command;
	enum exit_status status = command_parse(verb, argc - 1, argv + 1, &command);
	if (!status)
		status = run(&command);
	json_object_put(command.request);
	return status;
}
