// Heap: allocations by stack.
#include "daemon/service/tally.h"

static struct json_object *run(struct call *call)
{
	return tally_begin(call, "heap");
}

static struct json_object *code(struct json_object *request)
{
	return json_member_int(request, "snapshot") ? NULL : tally_code("heap");
}

METHOD(heap) = {
	.name = "Heap",
	.summary = "Counts allocations by stack, and streams pieces of the profile.",
	.run = run,
	.traits = METHOD_STREAMS,
	.code = code,
	.parameters = {
		PARAMETERS_TALLY,
		{ "sample", json_type_int },
		{ "every_ms", json_type_int },
		{ "keep", json_type_boolean, .flag = LATT_KEEP },
		{ "snapshot", json_type_boolean, .flag = LATT_TALLY_SNAPSHOT },
	},
	.returns = RETURNS_STREAM,
};
