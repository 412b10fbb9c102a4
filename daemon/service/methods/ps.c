// Ps: the processes that a selection takes.
#include "daemon/service/method.h"
#include "daemon/service/snapshot.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

static void add_target(struct json_object *list, const struct latt_selected *process)
{
	struct json_object *target = json_append_object(list);
	json_add(target, "pid", json_int(process->pid));
	json_add(target, "origin", json_from_origin(process->origin));
	if (process->failure) {
		json_add(target, "reason", json_text(process->failure));
		return;
	}
	struct json_object *result = json_add(target, "result", json_object_new_object());
	json_add(result, "name", json_text(process->name));
	json_add(result, "uid", json_int(process->uid));
	json_add(result, "parent", process->name ? json_int(process->parent) : NULL);
	json_add(result, "birth", json_int(process->birth));
	json_add(result, "descendant", json_object_new_boolean(process->descendant));
	if (process->snapshot) {
		const struct snapshot_parts taken = { process->snapshot };
		json_add(result, "runtimes", json_build(snapshot_write_runtimes, &taken));
		json_add(result, "tools", json_build(snapshot_write_tools, &taken));
	}
}

static struct json_object *run(struct call *call)
{
	struct json_object *request = call->request, *given = json_member(request, "pids");
	AUTO_FREE pid_t *pids = calloc(json_count(given) + 1, sizeof(pid_t));
	if (!pids)
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	FOR_EACH_JSON (pid, given)
		pids[pid_index] = json_object_get_int(pid);
	struct latt_select_opts opts = {
		sizeof(opts),
		call->opts.flags | (json_member_int(request, "brief") ? 0 : LATT_SELECT_INSPECT),
		call->opts.timeout_ms,
		json_count(given),
		pids,
		.name = json_member_text(request, "name"),
		.cgroup = json_member_text(request, "cgroup"),
		.container = json_member_text(request, "container"),
		.job = json_member_text(request, "job"),
		.ranks = json_member_text(request, "rank"),
		.hosts = json_member_text(request, "host"),
	};
	struct latt_selection *selection;
	struct latt_error *error = latt_select(&opts, &selection);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = json_object_new_object();
	struct json_object *targets = json_add(reply, "targets", json_object_new_array());
	struct json_object *failed = json_add(reply, "failed", json_object_new_array());
	// Of all that is on the machine, what is out of reach is no news.
	bool is_sought = opts.pid_count || opts.name || opts.cgroup || opts.container || opts.job;
	FOR_EACH (process, selection->processes, selection->process_count)
		if (!(*process)->failure || is_sought)
			add_target((*process)->failure ? failed : targets, *process);
	latt_selection_destroy(selection);
	return reply;
}

METHOD(ps) = {
	.name = "Ps",
	.summary = "Lists the processes that meet all that is given, and where each belongs.",
	.run = run,
	.traits = METHOD_OPENS,
	.parameters = {
		PARAMETER_TIMEOUT,
		{ "pids", json_type_array, .holds = HOLDS_IDS },
		{ "name", json_type_string },
		{ "cgroup", json_type_string },
		{ "container", json_type_string },
		{ "job", json_type_string },
		{ "rank", json_type_string },
		{ "host", json_type_string },
		{ "tree", json_type_boolean, .flag = LATT_TREE },
		{ "brief", json_type_boolean },
	},
	.returns = "targets: []object, failed: []object",
};
