// Watch: events from the kernel, with nothing loaded into the process.
#include <string.h>

#include "daemon/service/method.h"
#include "proto/macros.h"

static uint64_t find_group(const char *name)
{
	static const struct {
		const char *name;
		uint64_t bit;
	} groups[] = {
		{ "namespace", LATT_WATCH_NAMESPACES },
		{ "library", LATT_WATCH_LIBRARIES },
		{ "tls", LATT_WATCH_TLS },
		{ "thread", LATT_WATCH_THREADS },
		{ "process", LATT_WATCH_PROCESSES },
	};
	FOR_EACH (group, groups, ARRAY_SIZE(groups))
		if (strcmp(group->name, name) == 0)
			return group->bit;
	return 0;
}

struct json_object *method_watch(struct call *call)
{
	struct latt_watch_opts opts = { sizeof(opts), call->opts.flags, call->opts.timeout_ms,
					.route = json_member_text(call->request, "via") };
	FOR_EACH_JSON (name, json_member(call->request, "events")) {
		uint64_t bit = find_group(json_object_get_string(name));
		if (!bit)
			return reply_failure(
				LATT_ERROR_INVALID,
				"'%s' is not a group of events; use namespace, library, "
				"tls, thread or process",
				json_object_get_string(name));
		opts.events |= bit;
	}
	struct latt_attachment *attachment;
	struct latt_error *error = latt_watch(call->process, &opts, &attachment);
	return error ? reply_from_error(error) : stream_begin(call, attachment, "stop");
}
