// Heap, Io and Locks; and Profile, when it is of chosen functions.
#include "daemon/service/method.h"

static struct json_object *begin(struct call *call, const char *tool)
{
	struct json_object *request = call->request;
	struct latt_tally_opts opts = { sizeof(opts),
					call->opts.flags,
					call->opts.timeout_ms,
					tool,
					(uint64_t)json_member_int(request, "limit"),
					(uint64_t)json_member_int(request, "sample"),
					(uint64_t)json_member_int(request, "every_ms"),
					json_member_text(request, "calls"),
					json_member_text(request, "via") };
	struct latt_attachment *attachment;
	struct latt_error *error = latt_tally(call->process, &opts, &attachment);
	return error ? reply_from_error(error) : stream_begin(call, attachment, "detach");
}

struct json_object *method_heap(struct call *call)
{
	return begin(call, "heap");
}

struct json_object *method_io(struct call *call)
{
	return begin(call, "io");
}

struct json_object *method_locks(struct call *call)
{
	return begin(call, "locks");
}

struct json_object *method_profile_calls(struct call *call)
{
	if (json_member(call->request, "frequency") || json_member_int(call->request, "wall"))
		return reply_failure(LATT_ERROR_INVALID, "calls are counted, not sampled; leave "
							 "out --wall and --frequency");
	return begin(call, "functions");
}
