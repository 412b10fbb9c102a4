// Load: a plain library into a process.
#include "daemon/service/method.h"

static struct json_object *run(struct call *call)
{
	const char *path = json_member_text(call->request, "path");
	struct latt_load_result result = { .size = sizeof(result) };
	struct latt_error *error = latt_load(call->process, path, &call->opts, &result);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	json_add(reply, "path", json_text(path));
	json_add(reply, "bias", json_address(result.bias));
	json_add(reply, "hold_ns", json_int(result.hold_ns));
	json_add(reply, "by_memfd", json_object_new_boolean(result.by_memfd));
	json_add(reply, "already_loaded", json_object_new_boolean(result.already_loaded));
	return reply;
}

static struct json_object *code(struct json_object *request)
{
	return json_object_get(json_member(request, "path"));
}

METHOD(load) = {
	.name = "Load",
	.summary = "Loads a plain library into a process.",
	.run = run,
	.code = code,
	.parameters = {
		PARAMETERS_PROCESS,
		PARAMETER_SECCOMP,
		{ "path", json_type_string, .required = true, .holds = HOLDS_PATHS },
	},
	.returns = "pid: int, path: string, bias: string, hold_ns: int, by_memfd: bool, already_loaded: bool",
};
