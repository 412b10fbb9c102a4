// Watch: events from the kernel, with nothing loaded into the process.
#include <string.h>

#include "daemon/service/method.h"
#include "proto/macros.h"
#include "proto/schema.h"

#define BIT(kind) (1ULL << LATT_EVENT_##kind)
_Static_assert(SCHEMA_KIND_LIMIT <= 64, "widen the sets of kinds of watch_read_kinds()");

static const struct group {
	const char *name;
	uint64_t bit, kinds;
} groups[] = {
	{ "namespace", LATT_WATCH_NAMESPACES, BIT(NAMESPACE_CREATE) | BIT(NAMESPACE_DESTROY) },
	{ "library", LATT_WATCH_LIBRARIES, BIT(LIBRARY_LOAD) | BIT(LIBRARY_UNLOAD) },
	{ "tls", LATT_WATCH_TLS, BIT(TLS_MODULE) },
	{ "thread", LATT_WATCH_THREADS, BIT(THREAD_START) | BIT(THREAD_EXIT) },
	{ "process", LATT_WATCH_PROCESSES, BIT(PROCESS_FORK) },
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

struct json_object *watch_read_kinds(struct json_object *request, uint64_t *ret)
{
	uint64_t chosen;
	struct json_object *failure = read_groups(request, &chosen);
	*ret = UINT64_MAX;
	FOR_EACH (group, groups, ARRAY_SIZE(groups))
		if (chosen && !(chosen & group->bit))
			*ret &= ~group->kinds;
	return failure;
}

struct json_object *method_watch(struct call *call)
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
