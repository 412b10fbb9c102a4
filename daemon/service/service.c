#include "daemon/service/service.h"

#include "daemon/service/table.h"

struct json_object *service_open_process(struct json_object *request, struct latt_process **ret)
{
	pid_t pid = (pid_t)json_member_int(request, "pid");
	struct latt_process *process;
	struct latt_error *error = latt_process_open(pid, &process);
	if (error)
		return reply_from_error(error);
	if (!json_member(request, "birth") ||
	    json_member_int(request, "birth") == latt_process_birth(process)) {
		*ret = process;
		return NULL;
	}
	latt_process_close(process);
	return reply_failure(LATT_ERROR_NO_PROCESS,
			     "process %d has exited since it was chosen, and another has its id; "
			     "choose again",
			     pid);
}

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
	if (method->traits & METHOD_OPENS && !json_member(call->request, "birth"))
		return method->run(call);
	failure = service_open_process(call->request, &call->process);
	if (failure && method->traits & METHOD_OPENS &&
	    !reply_failed_with(failure, LATT_ERROR_NO_PROCESS)) {
		json_object_put(failure);
		failure = NULL;
	}
	return failure ?: method->run(call);
}

static struct json_object *serve(const char *name, struct call call,
				 struct service_stream **stream_ret)
{
	call.opts.size = sizeof(call.opts);
	const struct method *method = method_find(name);
	struct json_object *reply =
		method ? run(method, &call)
		       : reply_failure(LATT_ERROR_INVALID, "there is no method %s", name);
	latt_process_close(call.process);
	if (stream_ret)
		*stream_ret = call.stream;
	return reply;
}

struct json_object *service_call(const char *name, struct json_object *request,
				 struct service_stream **stream_ret)
{
	return serve(name, (struct call){ request }, stream_ret);
}

struct json_object *service_call_to_print(const char *name, struct json_object *request,
					  struct service_stream **stream_ret)
{
	return serve(name, (struct call){ request, .is_only_printed = true }, stream_ret);
}
