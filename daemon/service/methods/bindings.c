// Bindings: where a library's imports point.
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

static struct json_object *run(struct call *call)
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

METHOD(bindings) = {
	.name = "Bindings",
	.summary = "Finds where a library's imports point.",
	.run = run,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "library", json_type_string },
	},
	.returns = "pid: int, libraries: []object, incomplete: []object",
};
