// Io: time and bytes by file.
#include "daemon/service/tally.h"

static struct json_object *run(struct call *call)
{
	return tally_begin(call, "io");
}

static struct json_object *code(struct json_object *request)
{
	return tally_code("io");
}

METHOD(io) = {
	.name = "Io",
	.summary = "Counts time and bytes by file and stack, and streams pieces of the profile.",
	.run = run,
	.traits = METHOD_STREAMS,
	.code = code,
	.parameters = {
		PARAMETERS_TALLY,
	},
	.returns = RETURNS_STREAM,
};
