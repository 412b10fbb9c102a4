// Probes: a library's SDT probe points.
#include "daemon/service/method.h"
#include "proto/macros.h"

static struct json_object *run(struct call *call)
{
	struct latt_probes *probes;
	struct latt_error *error =
		latt_probes(call->process, json_member_text(call->request, "library"), &probes);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	struct json_object *list = json_add(reply, "probes", json_object_new_array());
	FOR_EACH (each, probes->probes, probes->probe_count) {
		const struct latt_probe *probe = *each;
		struct json_object *object = json_append_object(list);
		json_add(object, "provider", json_text(probe->provider));
		json_add(object, "name", json_text(probe->name));
		json_add(object, "library", json_text(probe->library));
		json_add(object, "address", json_address(probe->address));
		json_add(object, "function", json_text(probe->function));
		json_add(object, "arguments", json_text(probe->arguments));
		json_add(object, "semaphore", json_pointer(probe->semaphore));
		json_add(object, "listeners", json_int(probe->listeners));
	}
	reply_add_gaps(reply, probes->incomplete, probes->incomplete_count);
	latt_probes_destroy(probes);
	return reply;
}

METHOD(probes) = {
	.name = "Probes",
	.summary = "Lists a process's SDT probe points.",
	.run = run,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "library", json_type_string },
	},
	.returns = "pid: int, probes: []object, incomplete: []object",
};
