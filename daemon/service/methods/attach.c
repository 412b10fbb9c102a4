// Attach: tools, and the stream of their events.
#include <stdlib.h>

#include "daemon/service/method.h"

static struct json_object *run(struct call *call)
{
	struct json_object *tools = json_member(call->request, "tools");
	const char **names = calloc(json_count(tools) + 1, sizeof(*names));
	if (!names)
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	size_t count = 0;
	FOR_EACH_JSON (tool, tools)
		names[count++] = json_object_get_string(tool);
	struct latt_attachment *attachment;
	struct latt_error *error =
		latt_attach(call->process, names, count, &call->opts, &attachment);
	free(names);
	struct json_object *reply =
		error ? reply_from_error(error) : stream_begin(call, attachment, "detach");
	if (service_failed(reply))
		return reply;
	struct json_object *started = json_add(reply, "tools", json_object_new_array());
	FOR_EACH_JSON (tool, tools)
		json_object_array_add(started, json_text(json_object_get_string(tool)));
	json_add(reply, "kept", json_object_new_boolean(latt_attachment_is_kept(attachment)));
	return reply;
}

static struct json_object *code(struct json_object *request)
{
	return json_object_get(json_member(request, "tools"));
}

METHOD(attach) = {
	.name = "Attach",
	.summary = "Starts tools in a process, or reads on from kept ones.",
	.run = run,
	.traits = METHOD_STREAMS,
	.code = code,
	.parameters = {
		PARAMETERS_PROCESS,
		PARAMETER_SECCOMP,
		{ "persist", json_type_boolean },
		{ "tools", json_type_array, .holds = HOLDS_TOOLS },
		{ "keep", json_type_boolean, .flag = LATT_KEEP },
		{ "isolate", json_type_boolean, .flag = LATT_ISOLATE },
		PARAMETER_FOLLOW,
		{ "exact", json_type_boolean, .flag = LATT_EXACT },
	},
	.returns = RETURNS_STREAM ", tools: ?[]string, kept: ?bool",
};
