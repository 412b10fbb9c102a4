// Print: the value of an expression, the bytes at an address, or what that address is.
#include "daemon/service/method.h"
#include "daemon/service/value.h"
#include "proto/macros.h"

static struct json_object *json_from_place(const struct latt_place *place)
{
	struct json_object *object = json_object_new_object();
	json_add(object, "symbol", json_text(place->symbol));
	json_add(object, "library", json_text(place->library));
	json_add(object, "namespace", json_int(place->namespace_id));
	json_add(object, "stack_of", json_int(place->stack_of));
	json_add(object, "tls_of", json_int(place->tls_of));
	struct json_object *mapping =
		json_add(object, "mapping", place->end ? json_object_new_object() : NULL);
	if (mapping) {
		json_add(mapping, "start", json_address(place->start));
		json_add(mapping, "end", json_address(place->end));
		json_add(mapping, "rights", json_text(place->rights));
		json_add(mapping, "name", json_text(place->name));
	}
	return object;
}

static void add_reading(struct json_object *object, const struct latt_reading *reading, bool hex)
{
	const struct latt_value *value = reading->value;
	bool is_bytes = value->kind == LATT_VALUE_BYTES;
	json_add(object, "type", json_text(reading->type));
	json_add(object, "address",
		 reading->place ? json_address(reading->address) : json_pointer(reading->address));
	json_add(object, "size", json_int(value->size));
	json_add(object, "value", is_bytes ? NULL : value_to_json(value));
	if (is_bytes)
		json_add(object, "bytes", value_to_json(value));
	else
		json_add(object, "text", value_to_text(value, hex));
	if (reading->place)
		json_add(object, "place", json_from_place(reading->place));
}

// The first thread's reading is also the reply's own.
static void add_readings(struct json_object *reply, const struct latt_printout *printout, bool hex)
{
	add_reading(reply, *printout->readings, hex);
	json_add(reply, "library", json_text(printout->library));
	json_add(reply, "namespace", json_int(printout->namespace_id));
	if (!printout->readings[0]->tid)
		return;
	struct json_object *list = json_add(reply, "threads", json_object_new_array());
	FOR_EACH (reading, printout->readings, printout->reading_count) {
		struct json_object *thread = json_append_object(list);
		json_add(thread, "tid", json_int((*reading)->tid));
		json_add(thread, "name", json_text((*reading)->thread_name));
		add_reading(thread, *reading, hex);
	}
}

static struct json_object *run(struct call *call)
{
	const struct latt_print_opts opts = { sizeof(opts), call->opts.flags, call->opts.timeout_ms,
					      json_member_int(call->request, "thread"),
					      (uint64_t)json_member_int(call->request, "dump") };
	struct latt_printout *printout;
	struct latt_error *error = latt_print(
		call->process, json_member_text(call->request, "expression"), &opts, &printout);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	if (printout->reading_count) {
		add_readings(reply, printout, opts.flags & LATT_PRINT_HEX);
	} else {
		struct json_object *list = json_add(reply, "completions", json_object_new_array());
		FOR_EACH (completion, printout->completions, printout->completion_count)
			json_object_array_add(list, json_text(*completion));
	}
	reply_add_gaps(reply, printout->incomplete, printout->incomplete_count);
	latt_printout_destroy(printout);
	return reply;
}

METHOD(print) = {
	.name = "Print",
	.summary = "Evaluates a C expression over a process's variables.",
	.run = run,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "expression", json_type_string, .required = true },
		{ "thread", json_type_int },
		{ "dump", json_type_int },
		{ "where", json_type_boolean, .flag = LATT_PRINT_WHERE },
		{ "hex", json_type_boolean, .flag = LATT_PRINT_HEX },
		{ "all", json_type_boolean, .flag = LATT_PRINT_ALL },
		{ "complete", json_type_boolean, .flag = LATT_PRINT_COMPLETE },
	},
	.returns = "pid: int, type: ?string, address: ?string, size: ?int, value: ?object, text: ?string, bytes: ?string, place: ?object, library: ?string, namespace: ?int, threads: ?[]object, completions: ?[]string, incomplete: []object",
};
