// Bindings and Probes: where a library's imports point, and its SDT probe points.
#include "daemon/service/method.h"
#include "proto/macros.h"

static void add_binding(struct json_object *list, const struct latt_binding *binding)
{
	struct json_object *object = json_append_object(list);
	json_add(object, "name", json_text(binding->name));
	json_add(object, "symbol", json_text(binding->symbol));
	json_add(object, "version", json_text(binding->version));
	json_add(object, "kind", json_text(binding->kind));
	json_add(object, "relocation", json_text(binding->relocation));
	json_add(object, "slot", json_address(binding->slot));
	json_add(object, "state", json_text(binding->state));
	json_add(object, "address", json_pointer(binding->address));
	json_add(object, "library", json_text(binding->library));
	json_add(object, "target", json_text(binding->target));
	json_add(object, "defined_in", json_text(binding->defined_in));
	struct json_object *hidden = json_add(
		object, "hides", json_object_new_array_ext((int)GREATER(binding->hidden_count, 1)));
	FOR_EACH (path, binding->hidden, binding->hidden_count)
		json_object_array_add(hidden, json_text(*path));
}

struct json_object *method_bindings(struct call *call)
{
	struct latt_bindings *bindings;
	struct latt_error *error =
		latt_bindings(call->process, json_member_text(call->request, "library"), &bindings);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	struct json_object *libraries = json_add(reply, "libraries", json_object_new_array());
	FOR_EACH (library, bindings->libraries, bindings->library_count) {
		struct json_object *object = json_append_object(libraries);
		json_add(object, "path", json_text((*library)->path));
		json_add(object, "namespace", json_int((*library)->namespace_id));
		struct json_object *list = json_add(object, "bindings", json_object_new_array());
		FOR_EACH (binding, (*library)->bindings, (*library)->binding_count)
			add_binding(list, *binding);
	}
	reply_add_gaps(reply, bindings->incomplete, bindings->incomplete_count);
	latt_bindings_destroy(bindings);
	return reply;
}

struct json_object *method_probes(struct call *call)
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
