// Detach: finishing tools, whoever started them.
#include "daemon/service/method.h"

static struct json_object *run(struct call *call)
{
	size_t count;
	struct latt_error *error = latt_detach(
		call->process, json_member_text(call->request, "tool"), &call->opts, &count);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	json_add(reply, "detached", json_int((int64_t)count));
	return reply;
}

METHOD(detach) = {
	.name = "Detach",
	.summary = "Finishes one tool, or all; with `kept`, only such as were kept.",
	.run = run,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "tool", json_type_string },
		{ "kept", json_type_boolean, .flag = LATT_KEEP },
	},
	.returns = "pid: int, detached: int",
};
