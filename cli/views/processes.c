// A list of processes.
#include <pwd.h>
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "profile/buffer.h"

#define SHORT_ID 12 // As container runtimes show theirs.

static void add_user(struct table *table, struct json_object *result)
{
	const struct passwd *user =
		json_member(result, "uid") ? getpwuid((uid_t)json_member_int(result, "uid")) : NULL;
	if (user)
		table_add(table, user->pw_name);
	else
		table_add_member(table, result, "uid");
}

static void add_list(struct table *table, struct json_object *list, const char *key)
{
	AUTO_BUFFER struct buffer names = { 0 };
	FOR_EACH_JSON (item, list) {
		const char *name = json_member_text(item, key) ?: json_member_text(item, "name");
		buffer_append(&names, ",", item_index > 0);
		buffer_append(&names, name ?: "?", strlen(name ?: "?"));
	}
	table_add(table, json_count(list) ? names.data : NULL);
}

static const char *host_of(struct json_object *target)
{
	return json_member_text(json_member(target, "origin"), "host") ?: "";
}

void view_processes(FILE *stream, struct json_object *targets)
{
	bool with_host = false;
	FOR_EACH_JSON (target, targets)
		with_host |= strcmp(host_of(target),
				    host_of(json_object_array_get_idx(targets, 0))) != 0;
	struct table table = TABLE("HOST", "PID", "USER", "NAME", "JOB", "STEP", "RANK", "POD",
				   "CONTAINER", "RUNTIMES", "TOOLS");
	FOR_EACH_JSON (target, targets) {
		struct json_object *origin = json_member(target, "origin");
		struct json_object *result = json_member(target, "result");
		const char *container = json_member_text(origin, "container");
		table_add(&table, with_host ? host_of(target) : NULL);
		table_add_member(&table, target, "pid");
		add_user(&table, result);
		table_add_member(&table, result, "name");
		table_add_member(&table, origin, "job");
		table_add_member(&table, origin, "step");
		table_add_member(&table, origin, "rank");
		table_add_member(&table, origin, "pod");
		if (container && !container[strspn(container, "0123456789abcdef")])
			table_add_format(&table, "%.*s", SHORT_ID, container);
		else
			table_add(&table, container);
		add_list(&table, json_member(result, "runtimes"), "implementation");
		add_list(&table, json_member(result, "tools"), "name");
	}
	table_finish(&table, stream, SIZE_MAX);
}
