#include "cli/ask.h"

#include "cli/trace/tracepoints.h"
#include "daemon/service/service.h"

enum exit_status ask(const struct command *command, struct json_object **reply_ret,
		     struct stream **stream_ret)
{
	*stream_ret = NULL;
	if (!(command->given & OPTION_TRACEPOINT)) {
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
