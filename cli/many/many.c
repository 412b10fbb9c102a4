#include "cli/many/many.h"

#include <unistd.h>

#include "cli/follow.h"
#include "cli/many/gather.h"
#include "cli/many/joined.h"
#include "cli/many/targets.h"
#include "daemon/service/table.h"

static enum exit_status stream_all(const struct command *command, struct json_object *targets,
				   struct output *output)
{
	struct stream *stream;
	enum exit_status status = joined_begin(command, targets, &stream);
	if (status)
		return status;
	if (!command->duration_ms && isatty(STDERR_FILENO))
		message("Ctrl-C ends it");
	return follow(stream, command, output);
}

// With both --keep and -d, we read on for that long from the tools that we have just left in.
static enum exit_status read_on(const struct command *command, struct json_object *targets,
				struct json_object *kept, struct output *output)
{
	FOR_EACH_JSON (failure, json_member(kept, "failed"))
		gather_tell_failure(failure, false);
	AUTO_JSON struct json_object *rest = json_object_new_array();
	FOR_EACH_JSON (target, targets)
		FOR_EACH_JSON (done, json_member(kept, "targets"))
			if (json_member_int(done, "pid") == json_member_int(target, "pid"))
				json_object_array_add(rest, json_object_get(target));
	json_object_object_del(command->request, "keep");
	json_object_object_del(command->request, "tools");
	return stream_all(command, rest, output) ?: gather_status(kept);
}

enum exit_status many_run(const struct command *command, struct output *output)
{
	AUTO_JSON struct json_object *targets = NULL;
	enum exit_status status = targets_select(command, &targets);
	if (status)
		return status;
	if (method_streams_to_caller(method_find(command->verb->method), command->request))
		return stream_all(command, targets, output);
	AUTO_JSON struct json_object *all = gather(command, targets);
	return command->duration_ms && gather_has_results(all)
		       ? read_on(command, targets, all, output)
		       : gather_present(command, all, output);
}

enum exit_status many_converse(const struct command *command, FILE *stream)
{
	AUTO_JSON struct json_object *targets = NULL;
	enum exit_status status = targets_select(command, &targets);
	return status ?: many_converse_with(command, targets, stream);
}

enum exit_status many_converse_with(const struct command *command, struct json_object *targets,
				    FILE *stream)
{
	if (json_count(targets) > 1)
		return FAIL(EXIT_FAILED,
			    "%s is for one process, and that takes %zu; narrow it, as with --rank",
			    command->verb->name, json_count(targets));
	struct command one = targets_command_for(command, json_object_array_get_idx(targets, 0));
	enum exit_status status = command->verb->converse(&one, stream);
	json_object_put(one.request);
	json_object_put(one.own);
	return status;
}
