#include "cli/record/snapshots.h"

#include <string.h>

#include "cli/many/many.h"
#include "cli/record/record.h"
#include "cli/report/present.h"
#include "cli/stream.h"
#include "daemon/service/service.h"
#include "libattach/base/scope.h"

static enum exit_status keep_in(const struct command *command, struct output *output)
{
	struct stream *stream = NULL;
	AUTO_JSON struct json_object *reply = call_anywhere(command, &stream);
	AUTO_JSON struct json_object *end = stream ? stream->close(stream) : NULL;
	if (service_failed(reply) || service_failed(end))
		return message_failure(service_failed(reply) ? reply : end);
	if (output_begin(output))
		return EXIT_FAILED;
	if (command->json)
		json_print(reply, output->stream);
	else
		command->verb->print_text(output->stream, reply, command);
	return EXIT_DONE;
}

enum exit_status snapshots_run(const struct command *command, struct output *output)
{
	if (!(command->given & OPTION_KEEP))
		return record_run(command, output);
	if (command->given & OPTION_DURATION || present_format(command))
		return FAIL(EXIT_USAGE, "--keep returns at once, with no profile; give -d and -o "
					"to a later --every or --snapshot");
	return command->many ? many_run(command, output) : keep_in(command, output);
}

static char *numbered_path(const char *path, int64_t number, const char *host, int64_t pid)
{
	const char *name = basename(path), *extension = strchr(name + (*name == '.'), '.') ?: "";
	AUTO_FREE char *process = host	? text_format(".%s.%ld", host, pid)
				  : pid ? text_format(".%ld", pid)
					: NULL;
	// A node's name is its own text.
	for (char *slash = process; slash && (slash = strchr(slash, '/'));)
		*slash = '_';
	return text_format("%.*s%s.%ld%s", (int)(strlen(path) - strlen(extension)), path,
			   process ?: "", number, extension);
}

enum exit_status snapshots_present(struct profile *snapshot, int64_t number, const char *host,
				   int64_t pid, const struct command *command)
{
	AUTO_FREE char *path = command->output_path
				       ? numbered_path(command->output_path, number, host, pid)
				       : NULL;
	struct output output = { command->launch ? stderr : stdout };
	if (path && output_open(&output, path))
		return EXIT_FAILED;
	if (pid)
		message("snapshot %ld of process %ld%s%s%s%s", number, pid, host ? " on " : "",
			host ?: "", path ? ": " : "", path ?: "");
	else
		message("snapshot %ld%s%s", number, path ? ": " : "", path ?: "");
	present_choose_value(snapshot, command); // The result will fail for it.
	enum exit_status status = present_profile(snapshot, NULL, command, &output);
	fflush(stdout);
	return path ? output_close(&output, status) : status;
}
