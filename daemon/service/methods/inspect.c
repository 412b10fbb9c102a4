// Inspect: the parts that were asked for, of one snapshot.
#include <stdlib.h>
#include <string.h>

#include "daemon/service/method.h"
#include "daemon/service/snapshot.h"
#include "proto/macros.h"

static const struct part {
	const char *name;
	uint64_t bit;
	json_writing *write;
} known_parts[] = {
	{ "namespaces", LATT_INSPECT_NAMESPACES, snapshot_write_namespaces },
	{ "threads", LATT_INSPECT_THREADS, snapshot_write_threads },
	{ "tls", LATT_INSPECT_TLS, snapshot_write_tls },
	{ "keys", LATT_INSPECT_KEYS, snapshot_write_keys },
	{ "memory", LATT_INSPECT_MEMORY, snapshot_write_memory },
	{ "runtimes", LATT_INSPECT_RUNTIMES, snapshot_write_runtimes },
	{ "gpu", LATT_INSPECT_GPU, snapshot_write_gpu },
	{ "tools", LATT_INSPECT_TOOLS, snapshot_write_tools },
};

static const struct part *find_part(struct json_object *name)
{
	const char *text = json_object_get_string(name);
	FOR_EACH (part, known_parts, ARRAY_SIZE(known_parts))
		if (strcmp(part->name, strcmp(text, "libraries") ? text : "namespaces") == 0)
			return part;
	return NULL;
}

static bool is_named(const struct part *part, struct json_object *only)
{
	FOR_EACH_JSON (name, only)
		if (find_part(name) == part)
			return true;
	return false;
}

static struct json_object *json_from_conflicts(const struct latt_snapshot *snapshot)
{
	struct json_object *list = json_object_new_array();
	FOR_EACH (conflict, snapshot->conflicts, snapshot->conflict_count) {
		struct json_object *object = json_append_object(list);
		json_add(object, "kind", json_text((*conflict)->kind));
		json_add(object, "detail", json_text((*conflict)->detail));
	}
	return list;
}

static struct json_object *json_from_snapshot(const struct call *call,
					      const struct snapshot_parts *taken)
{
	const struct latt_snapshot *snapshot = taken->snapshot;
	struct json_object *only = json_member(call->request, "only");
	struct json_object *reply = json_object_new_object();
	struct json_object *process = json_add(reply, "process", json_object_new_object());
	json_add(process, "pid", json_int(snapshot->pid));
	json_add(process, "exe", json_text(snapshot->exe));
	json_add(process, "libc", json_text(snapshot->libc));
	json_add(process, "phase", json_text(snapshot->phase));
	if (snapshot->core)
		json_add(process, "core", json_text(snapshot->core));

	FOR_EACH (part, known_parts, ARRAY_SIZE(known_parts))
		if (is_named(part, only) || !json_count(only))
			json_add(reply, part->name,
				 (call->is_only_printed ? json_defer : json_build)(part->write,
										   taken));
	if (snapshot->conflict_count)
		json_add(reply, "conflicts", json_from_conflicts(snapshot));
	reply_add_gaps(reply, snapshot->incomplete, snapshot->incomplete_count);
	return reply;
}

static void release(struct json_object *reply, void *taken)
{
	latt_snapshot_destroy((struct latt_snapshot *)((struct snapshot_parts *)taken)->snapshot);
	free(taken);
}

static struct json_object *run(struct call *call)
{
	struct json_object *only = json_member(call->request, "only");
	uint64_t parts = json_count(only) ? 0 : UINT64_MAX;
	FOR_EACH_JSON (name, only) {
		const struct part *part = find_part(name);
		if (!part)
			return reply_failure(LATT_ERROR_INVALID,
					     "'%s' is not a part; choose from namespaces, threads, "
					     "tls, keys, memory, runtimes, gpu and tools",
					     json_object_get_string(name));
		parts |= part->bit;
	}
	struct latt_inspect_opts opts = { sizeof(opts), parts == UINT64_MAX ? 0 : parts };
	struct latt_snapshot *snapshot;
	struct latt_error *error = latt_inspect(call->process, &opts, &snapshot);
	if (error)
		return reply_from_error(error);
	struct snapshot_parts *taken = malloc(sizeof(*taken));
	if (!taken) {
		latt_snapshot_destroy(snapshot);
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	}
	*taken = (struct snapshot_parts){ snapshot, parts };
	struct json_object *reply = json_from_snapshot(call, taken);
	if (call->is_only_printed)
		json_object_set_userdata(reply, taken, release);
	else
		release(reply, taken);
	return reply;
}

METHOD(inspect) = {
	.name = "Inspect",
	.summary = "Reads a process's libraries, threads, TLS, keys and tools.",
	.run = run,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "only", json_type_array },
	},
	.returns = "process: object, namespaces: ?[]object, threads: ?[]object, tls: ?object, keys: ?[]object, memory: ?object, runtimes: ?[]object, gpu: ?object, tools: ?[]object, conflicts: ?[]object, incomplete: []object",
};
