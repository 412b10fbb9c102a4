#include "daemon/service/tally.h"

struct json_object *tally_begin(struct call *call, const char *tool)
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

struct json_object *tally_code(const char *tool)
{
	struct json_object *tools = json_object_new_array();
	json_object_array_add(tools, json_text(tool));
	return tools;
}
