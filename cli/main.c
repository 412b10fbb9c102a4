#include <fcntl.h>
#include <lateattach/lateattach.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/follow.h"
#include "cli/launch.h"
#include "cli/many/many.h"
#include "cli/nodes/job.h"
#include "cli/nodes/node.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/trace/format.h"
#include "cli/verbs.h"
#include "daemon/service/service.h"

static enum exit_status close_stdout(void)
{
	return output_close(&(struct output){ stdout }, EXIT_DONE);
}

static void mention_thread_id(struct json_object *request, struct json_object *reply)
{
	struct json_object *process = json_member(reply, "process");
	int64_t asked = json_member_int(request, "pid");
	int64_t pid = json_member_int(process ? process : reply, "pid");
	if (asked && pid && asked != pid)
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
				      struct stream *stream, struct output *output)
{
	if ((command->given & OPTION_SINCE) && json_member_int(reply, "fresh"))
		message("the history does not go on from event %ld, so this is a fresh replay",
			json_member_int(command->request, "since"));
	bool kept = json_member_int(reply, "kept");
	if (json_member(reply, "tools") && !command->duration_ms && !command->launch &&
	    isatty(STDERR_FILENO))
		message(kept ? "reading on; Ctrl-C leaves the tools in"
			     : "attached; Ctrl-C detaches");
	return follow(stream, command, output);
}

// With both --keep and -d, we read on for that long from the tools that we have just left in.
static enum exit_status read_on(const struct command *command, struct output *output)
{
	json_object_object_del(command->request, "keep");
	json_object_object_del(command->request, "tools");
	struct stream *stream;
	AUTO_JSON struct json_object *reply = NULL;
	if (ask(command, &reply, &stream))
		return EXIT_FAILED;
	if (service_failed(reply))
		return FAIL(EXIT_FAILED, "the tools are in, but cannot be read: %s",
			    json_member_text(reply, "message"));
	return stream_events(command, reply, stream, output);
}

static enum exit_status call_here(const struct command *command, struct output *output)
{
	if (command->verb->act)
		return command->verb->act(command, output);
	if (command->verb->converse && output_begin(output))
		return EXIT_FAILED;
	if (command->verb->converse)
		return (command->many ? many_converse : command->verb->converse)(command,
										 output->stream);
	if (command->many)
		return many_run(command, output);
	struct stream *stream;
	AUTO_JSON struct json_object *reply = NULL;
	struct command asked = *command;
	asked.only_prints = command->json && !command->verb->ask;
	enum exit_status status = ask(&asked, &reply, &stream);
	if (status || service_failed(reply))
		return status ?: message_failure(reply);
	mention_thread_id(command->request, reply);
	if (stream && command->launch && launch_release(output)) {
		json_object_put(stream->close(stream));
		return EXIT_FAILED;
	}
	if (stream && !(command->given & OPTION_KEEP))
		return stream_events(command, reply, stream, output);
	AUTO_JSON struct json_object *end = stream ? stream->close(stream) : NULL;
	if (service_failed(end))
		return message_failure(end);
	return command->duration_ms ? read_on(command, output)
				    : print_reply(command, reply, output);
}

static enum exit_status call(const struct command *command, struct output *output)
{
	struct launcher launcher;
	enum exit_status status = launcher_find(command, &launcher);
	if (!status)
		status = launcher.name ? job_run(command, &launcher, output)
				       : call_here(command, output);
	launcher_deinit(&launcher);
	return status;
}

static enum exit_status run(const struct command *command)
{
	if (command->given & OPTION_HELP) {
		options_print_help(stdout, command->verb);
		return close_stdout();
	}
	struct output output;
	enum exit_status status =
		(command->trace_format ? command->trace_format->open_output
				       : output_open)(&output, command->output_path);
	if (status || !command->launch)
		return status ? status : output_close(&output, call(command, &output));
	// Standard output is the command's.
	if (!(command->given & OPTION_OUTPUT))
		output_use_stderr(&output);
	status = launch_start(command);
	return launch_finish(output_close(&output, status ? status : call(command, &output)));
}

static bool is_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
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

// `lateattach --socket PATH VERB` and `lateattach --daemon VERB` suit a shell alias.
static void move_verb_first(int argc, char **argv)
{
	int at = 1;
	if (strcmp(argv[1], "--socket") == 0)
		at = 3;
	else if (strcmp(argv[1], "--daemon") == 0 || strstr(argv[1], "--socket=") == argv[1])
		at = 2;
	if (at >= argc)
		return;
	char *verb = argv[at];
	memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof(*argv));
	argv[1] = verb;
}

int main(int argc, char **argv)
{
	if (!occupy_standard_descriptors())
		return EXIT_FAILED;
	launch_note_inheritance();
	allow_many_descriptors();
	// A write that fails is reported, after a proper detach.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	if (argc < 2)
		return FAIL(EXIT_USAGE, "no command was given; see lateattach --help");
	if (argc == 3 && strcmp(argv[1], "node") == 0)
		return node_run(argv[2], run);
	move_verb_first(argc, argv);
	if (strcmp(argv[1], "--version") == 0) {
		printf("lateattach %s\n", latt_version());
		return close_stdout();
	}
	if (is_help(argv[1]) && argc == 2) {
		verbs_print_help(stdout);
		return close_stdout();
	}
	const char *name = is_help(argv[1]) ? argv[2] : argv[1];
	const struct verb *verb = verbs_find(name);
	if (!verb)
		return FAIL(EXIT_USAGE, "'%s' is not a command; see lateattach --help", name);
	if (is_help(argv[1]))
		return run(&(struct command){ verb, .given = OPTION_HELP });

	struct command command;
	enum exit_status status = command_parse(verb, argc - 1, argv + 1, &command);
	if (!status)
		status = run(&command);
	command_deinit(&command);
	return status;
}
