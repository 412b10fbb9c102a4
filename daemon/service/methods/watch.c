// Watch: events from the kernel, with nothing loaded into the process.
#include "daemon/service/methods/watch.h"

#include <string.h>

#include "daemon/service/method.h"
#include "proto/macros.h"
#include "proto/schema.h"

static const struct group {
	const char *name;
	uint64_t bit;
} groups[] = {
	{ "namespace", LATT_WATCH_NAMESPACES },
	{ "library", LATT_WATCH_LIBRARIES },
	{ "tls", LATT_WATCH_TLS },
	{ "thread", LATT_WATCH_THREADS },
	{ "process", LATT_WATCH_PROCESSES },
};

static struct json_object *read_groups(struct json_object *request, uint64_t *ret)
{
	*ret = 0;
	FOR_EACH_JSON (name, json_member(request, "events")) {
		uint64_t bit = 0;
		FOR_EACH (group, groups, ARRAY_SIZE(groups))
			bit |= strcmp(group->name, json_object_get_string(name)) == 0 ? group->bit
										      : 0;
		if (!bit)
			return reply_failure(
				LATT_ERROR_INVALID,
				"'%s' is not a group of events; use namespace, library, "
				"tls, thread or process",
				json_object_get_string(name));
		*ret |= bit;
	}
	return NULL;
}

struct json_object *watch_read_unwanted(struct json_object *request, struct schema_kinds *ret)
{
	uint64_t chosen;
	struct json_object *failure = read_groups(request, &chosen);
	*ret = (struct schema_kinds){ 0 };
	FOR_EACH (group, groups, ARRAY_SIZE(groups))
		if (chosen && !(chosen & group->bit))
			schema_kinds_add_group(ret, group->name);
	return failure;
}

static struct json_object *run(struct call *call)
{
	struct latt_watch_opts opts = { sizeof(opts), call->opts.flags, call->opts.timeout_ms,
					.route = json_member_text(call->request, "via") };
	struct json_object *failure = read_groups(call->request, &opts.events);
	if (failure)
		return failure;
	struct latt_attachment *attachment;
	struct latt_error *error = latt_watch(call->process, &opts, &attachment);
	return error ? reply_from_error(error) : stream_begin(call, attachment, "stop");
}

METHOD(watch) = {
	.name = "Watch",
	.summary = "Follows a process's libraries and threads from the kernel.",
	.run = run,
	.traits = METHOD_STREAMS | METHOD_SHARED,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "persist", json_type_boolean },
		{ "events", json_type_array },
		{ "via", json_type_string },
		{ "tree", json_type_boolean, .flag = LATT_TREE },
	},
	.returns = RETURNS_STREAM,
};
