#include "cli/perform.h"

#include <unistd.h>

#include "cli/ask.h"
#include "cli/follow.h"
#include "cli/launch.h"
#include "cli/many/many.h"
#include "cli/nodes/job.h"
#include "cli/trace/format.h"
#include "daemon/service/service.h"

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
	if (json_member(command->request, "since") && json_member_int(reply, "fresh"))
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

enum exit_status perform_call(const struct command *command, struct output *output)
{
	if (command->many)
		return many_run(command, output);
	struct stream *stream;
	AUTO_JSON struct json_object *reply = NULL;
	struct command asked = *command;
	asked.only_prints = command->json && !command->verb->ask;
	enum exit_status status = ask(&asked, &reply, &stream);
	if (status || service_failed(reply))
		return status ?: message_failure(reply);
	ask_mention_thread_id(command->request, reply);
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

static enum exit_status call_here(const struct command *command, struct output *output)
{
	if (command->verb->act)
		return command->verb->act(command, output);
	if (command->verb->converse && output_begin(output))
		return EXIT_FAILED;
	if (command->verb->converse)
		return (command->many ? many_converse : command->verb->converse)(command,
										 output->stream);
	return perform_call(command, output);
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

enum exit_status perform(const struct command *command)
{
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
