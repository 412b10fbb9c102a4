#include "cli/nodes/task.h"

#include <sys/utsname.h>

#include "cli/call.h"
#include "cli/many/gather.h"
#include "cli/many/targets.h"
#include "cli/nodes/checkup.h"
#include "cli/perform.h"
#include "libattach/base/scope.h"

const char *task_host(const struct order *order)
{
	static struct utsname system;
	const char *alias = order->is_own_launcher ? NULL : getenv("SLURMD_NODENAME");
	uname(&system);
	return alias ?: system.nodename;
}

// It takes the result.
static enum exit_status answer(struct json_object *result)
{
	command_tell_front(result);
	json_object_put(result);
	return EXIT_DONE;
}

static enum exit_status list(const struct command *command)
{
	struct json_object *targets;
	enum exit_status status = targets_find(command, &targets);
	if (status)
		return status;
	struct json_object *all = gather_create();
	json_object_object_add(all, "targets", targets);
	return answer(all);
}

static enum exit_status call(struct command command, struct json_object *detail, const char *host)
{
	struct json_object *all = gather_create();
	command.verb = verb_find(json_member_text(detail, "verb") ?: "");
	command.request = json_member(detail, "request");
	if (command.verb && strcmp(json_member_text(detail, "host") ?: "", host) == 0) {
		struct stream *none;
		json_add(all, "reply", call_anywhere(&command, &none));
	}
	return answer(all);
}

static enum exit_status carry_out(const struct order *order, struct command *command)
{
	AUTO_JSON struct json_object *detail = json_tokener_parse(order->detail);
	if (order->task == TASK_LIST)
		return list(command);
	if (order->task == TASK_CALL)
		return call(*command, detail, task_host(order));
	if (detail && !json_count(json_member(detail, task_host(order))))
		return answer(gather_create());
	if (detail)
		json_object_object_add(command->selection, "pids",
				       json_object_get(json_member(detail, task_host(order))));
	if (!checkup_is_for(command))
		return perform(command);
	struct json_object *all = checkup_make(command, task_host(order));
	return all ? answer(all) : EXIT_FAILED;
}

enum exit_status task_do(const struct order *order)
{
	// Where the directory is missing, a relative path leads nowhere, and not to another file.
	if (chdir(order->directory) < 0 && chdir("/proc/self/fdinfo") < 0)
		return FAIL(EXIT_FAILED, "there is no /proc; mount it");
	const struct verb *verb = verb_find(*order->argv);
	if (!verb)
		return FAIL(EXIT_USAGE, "'%s' is not a command", *order->argv);
	struct command command;
	enum exit_status status = command_parse(verb, order->argc, order->argv, &command);
	// The front writes the results, and has asked any question.
	command.is_on_node = command.json = true;
	command.output_path = command.format = NULL;
	command.trace_format = NULL;
	command.given |= OPTION_YES;
	if (!order->is_own_launcher)
		json_object_object_del(command.selection, "host");
	status = status ?: carry_out(order, &command);
	command_deinit(&command);
	return status;
}
