#include "cli/ask.h"

#include "cli/call.h"
#include "cli/labels/labels.h"
#include "cli/tracepoints/tracepoints.h"
#include "daemon/service/service.h"

static enum exit_status call(const struct command *command, struct json_object **reply_ret,
			     struct stream **stream_ret)
{
	*stream_ret = NULL;
	if (!json_member(command->own, "tracepoint")) {
		*reply_ret = command->verb->ask ? command->verb->ask(command)
						: call_anywhere(command, stream_ret);
		return EXIT_DONE;
	}
	struct tracepoints *tracepoints;
	enum exit_status status = tracepoints_create(command, &tracepoints);
	if (status)
		return status;
	// With tracepoints alone, nothing is loaded into the process.
	*reply_ret = json_member(command->request, "tools") ? call_anywhere(command, stream_ret)
							    : json_object_new_object();
	if (service_failed(*reply_ret))
		tracepoints_destroy(tracepoints);
	else
		*stream_ret = tracepoints_start(tracepoints, *stream_ret);
	return EXIT_DONE;
}

enum exit_status ask(const struct command *command, struct json_object **reply_ret,
		     struct stream **stream_ret)
{
	enum exit_status status = call(command, reply_ret, stream_ret);
	if (*stream_ret && command->verb->options & OPTION_LABEL &&
	    !json_member(command->request, "keep"))
		*stream_ret = labels_add_to(*stream_ret, command);
	return status;
}

void ask_mention_thread_id(struct json_object *request, struct json_object *reply)
{
	struct json_object *process = json_member(reply, "process");
	int64_t asked = json_member_int(request, "pid");
	int64_t pid = json_member_int(process ? process : reply, "pid");
	if (asked && pid && asked != pid)
		message("%ld is a thread of process %ld, so that process is used", asked, pid);
}
