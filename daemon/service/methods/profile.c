// Profile: samples of stacks, or the counts and times of chosen functions.
#include <string.h>

#include "daemon/service/tally.h"

static struct json_object *count_calls(struct call *call)
{
	if (json_member(call->request, "frequency") || json_member_int(call->request, "wall"))
		return reply_failure(LATT_ERROR_INVALID, "calls are counted, not sampled; leave "
							 "out --wall and --frequency");
	return tally_begin(call, "functions");
}

static struct json_object *run(struct call *call)
{
	if (json_member(call->request, "calls"))
		return count_calls(call);
	// Samples follow children in any case, and need no code in the process.
	uint32_t flags = json_member_int(call->request, "wall") ? LATT_PROFILE_WALL : 0;
	struct latt_profile_opts opts = { sizeof(opts), flags,
					  (uint32_t)json_member_int(call->request, "frequency"),
					  json_member_text(call->request, "via") };
	struct latt_attachment *attachment;
	struct latt_error *error = latt_profile(call->process, &opts, &attachment);
	return error ? reply_from_error(error) : stream_begin(call, attachment, "stop");
}

static struct json_object *code(struct json_object *request)
{
	bool by_kernel = strcmp(json_member_text(request, "via") ?: "", "uprobes") == 0;
	return json_member(request, "calls") && !by_kernel ? tally_code("functions") : NULL;
}

METHOD(profile) = {
	.name = "Profile",
	.summary = "Samples a process's stacks, and streams pieces of the profile.",
	.run = run,
	.traits = METHOD_STREAMS,
	.code = code,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "frequency", json_type_int },
		{ "via", json_type_string },
		{ "wall", json_type_boolean },
		{ "calls", json_type_string },
		PARAMETER_SECCOMP,
		PARAMETER_FOLLOW,
	},
	.returns = RETURNS_STREAM,
};
