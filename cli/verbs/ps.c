// `ps`: the processes that a selection takes.
#include "cli/call.h"
#include "cli/many/gather.h"
#include "cli/many/targets.h"
#include "cli/views/views.h"
#include "daemon/service/service.h"

static enum exit_status list(const struct command *command, struct output *output)
{
	json_object_object_del(command->request, "pid");
	json_object_object_foreach (command->selection, key, value)
		json_object_object_add(command->request, key, json_object_get(value));
	struct stream *none;
	AUTO_JSON struct json_object *all = call_anywhere(command, &none);
	if (!service_failed(all) && !gather_has_results(all) && !gather_status(all) &&
	    json_object_object_length(command->selection))
		return targets_none(command);
	return gather_present(command, all, output);
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	view_processes(stream, json_member(reply, "targets"));
}

VERB(ps) = {
	.name = "ps",
	.place = 10,
	.method = "Ps",
	.usage = "[PID]",
	.summary = "List what can be attached to, with jobs, ranks, runtimes and tools",
	.examples = "  lateattach ps --name shop\n"
		    "  lateattach ps 4242 --tree\n"
		    "  lateattach ps --cgroup shop.service --json | jq '.targets[].pid'\n",
	.options = OPTIONS_PROCESS,
	.pid_is_optional = true,
	.act = list,
	.print_many = view,
};
