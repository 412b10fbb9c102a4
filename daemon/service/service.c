#include "daemon/service/method.h"
#include "daemon/service/table.h"

static struct json_object *run(const struct method *method, struct call *call)
{
	struct json_object *failure = method_check(method, call->request);
	if (failure)
		return failure;
	if (!method->run || json_member_int(call->request, "persist"))
		return reply_failure(LATT_ERROR_INVALID,
				     "only a daemon holds attachments and watches; add --daemon");
	for (const struct parameter *each = method->parameters; each->name; each++)
		if (each->flag && json_member_int(call->request, each->name))
			call->opts.flags |= each->flag;
	call->opts.timeout_ms = (uint32_t)json_member_int(call->request, "timeout_ms");
	if (method->traits & METHOD_OPENS)
		return method->run(call);
	struct latt_error *error =
		latt_process_open((pid_t)json_member_int(call->request, "pid"), &call->process);
	return error ? reply_from_error(error) : method->run(call);
}

struct json_object *service_call(const char *name, struct json_object *request,
				 struct service_stream **stream_ret)
{
	struct call call = { request, .opts.size = sizeof(call.opts) };
	const struct method *method = method_find(name);
	struct json_object *reply =
		method ? run(method, &call)
		       : reply_failure(LATT_ERROR_INVALID, "there is no method %s", name);
	latt_process_close(call.process);
	if (stream_ret)
		*stream_ret = call.stream;
	return reply;
}
