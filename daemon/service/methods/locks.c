// Locks: waiting by lock.
#include "daemon/service/tally.h"

static struct json_object *run(struct call *call)
{
	return tally_begin(call, "locks");
}

static struct json_object *code(struct json_object *request)
{
	return tally_code("locks");
}

METHOD(locks) = {
	.name = "Locks",
	.summary = "Counts waiting by lock and stack, and streams pieces of the profile.",
	.run = run,
	.traits = METHOD_STREAMS,
	.code = code,
	.parameters = {
		PARAMETERS_TALLY,
	},
	.returns = RETURNS_STREAM,
};
