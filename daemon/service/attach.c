// Attach and Detach.
#include <stdlib.h>

#include "daemon/service/method.h"

struct json_object *method_attach(struct call *call)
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

struct json_object *method_detach(struct call *call)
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
