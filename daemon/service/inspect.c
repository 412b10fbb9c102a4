// Inspect: a snapshot as JSON.
#include <string.h>

#include "daemon/service/method.h"
#include "proto/macros.h"

static struct json_object *json_from_library(const struct latt_library *library)
{
	struct json_object *object = json_object_new_object();
	json_add(object, "path", json_text(library->path));
	json_add(object, "bias", json_address(library->bias));
	json_add(object, "build_id", json_text(library->build_id));
	json_add(object, "state", json_text(library->state));
	json_add(object, "tls_module", library->tls_module ? json_int(library->tls_module) : NULL);
	if (library->ours)
		json_add(object, "ours", json_object_new_boolean(true));
	return object;
}

static struct json_object *json_path(const struct latt_library *library)
{
	return json_text(library ? library->path : NULL);
}

static struct json_object *new_array(size_t count)
{
	return json_object_new_array_ext((int)GREATER(count, 1));
}

static struct json_object *json_from_namespaces(const struct latt_snapshot *snapshot,
						uint64_t parts)
{
	struct json_object *list = json_object_new_array();
	FOR_EACH (each, snapshot->namespaces, snapshot->namespace_count) {
		const struct latt_namespace *space = *each;
		struct json_object *object = json_append_object(list);
		json_add(object, "id", json_int(space->id));
		struct json_object *libraries =
			json_add(object, "libraries", new_array(space->library_count));
		FOR_EACH (library, space->libraries, space->library_count)
			json_object_array_add(libraries, json_from_library(*library));
	}
	return list;
}

static struct json_object *json_from_values(const struct latt_thread_value *values, size_t count,
					    const char *id_key, const char *value_key)
{
	struct json_object *list = values ? new_array(count) : NULL;
	FOR_EACH (value, values, count) {
		struct json_object *object = json_append_object(list);
		json_add(object, id_key, json_int(value->id));
		json_add(object, value_key, json_address(value->value));
	}
	return list;
}

static struct json_object *json_from_thread(const struct latt_thread *thread, uint64_t parts)
{
	struct json_object *object = json_object_new_object();
	json_add(object, "tid", json_int(thread->tid));
	json_add(object, "pthread", json_pointer(thread->pthread));
	json_add(object, "name", json_text(thread->name));
	json_add(object, "state", json_text(thread->state));
	json_add(object, "role", json_text(thread->role));
	json_add(object, "start_routine", json_pointer(thread->start_routine));
	json_add(object, "start_routine_name", json_text(thread->start_routine_name));
	json_add(object, "start_routine_library", json_path(thread->start_routine_library));
	struct json_object *stack =
		json_add(object, "stack", thread->stack_high ? json_object_new_object() : NULL);
	if (stack) {
		json_add(stack, "low", json_address(thread->stack_low));
		json_add(stack, "high", json_address(thread->stack_high));
	}
	if (parts & LATT_INSPECT_TLS)
		json_add(object, "tls",
			 json_from_values(thread->tls, thread->tls_count, "module", "address"));
	if (parts & LATT_INSPECT_KEYS)
		json_add(object, "keys",
			 json_from_values(thread->keys, thread->key_count, "key", "value"));
	return object;
}

static struct json_object *json_from_threads(const struct latt_snapshot *snapshot, uint64_t parts)
{
	struct json_object *list = new_array(snapshot->thread_count);
	FOR_EACH (thread, snapshot->threads, snapshot->thread_count)
		json_object_array_add(list, json_from_thread(*thread, parts));
	return list;
}

static struct json_object *json_from_tls(const struct latt_snapshot *snapshot, uint64_t parts)
{
	if (!snapshot->tls_modules)
		return NULL;
	struct json_object *tls = json_object_new_object();
	struct json_object *list = json_add(tls, "modules", json_object_new_array());
	FOR_EACH (each, snapshot->tls_modules, snapshot->tls_module_count) {
		const struct latt_tls_module *module = *each;
		struct json_object *object = json_append_object(list);
		json_add(object, "module", json_int(module->id));
		json_add(object, "size", json_int(module->size));
		json_add(object, "static", json_object_new_boolean(module->is_static));
		json_add(object, "namespace", json_int(module->namespace_id));
		json_add(object, "library", json_text(module->library->path));
	}
	json_add(tls, "spare_static", json_int(snapshot->spare_static_tls));
	return tls;
}

static struct json_object *json_from_keys(const struct latt_snapshot *snapshot, uint64_t parts)
{
	struct json_object *list = snapshot->keys ? json_object_new_array() : NULL;
	FOR_EACH (each, snapshot->keys, snapshot->key_count) {
		const struct latt_key *key = *each;
		struct json_object *object = json_append_object(list);
		json_add(object, "key", json_int(key->key));
		json_add(object, "namespace", json_int(key->namespace_id));
		json_add(object, "destructor", json_pointer(key->destructor));
		json_add(object, "destructor_name", json_text(key->destructor_name));
		json_add(object, "destructor_library", json_path(key->destructor_library));
	}
	return list;
}

struct json_object *json_from_runtimes(const struct latt_snapshot *snapshot, uint64_t parts)
{
	struct json_object *list = snapshot->runtimes ? json_object_new_array() : NULL;
	FOR_EACH (each, snapshot->runtimes, snapshot->runtime_count) {
		const struct latt_runtime *runtime = *each;
		struct json_object *object = json_append_object(list);
		json_add(object, "name", json_text(runtime->name));
		json_add(object, "version", json_text(runtime->version));
		json_add(object, "state", json_text(runtime->state));
		json_add(object, "implementation", json_text(runtime->implementation));
		json_add(object, "library", json_path(runtime->library));
		json_add(object, "rank", json_int(runtime->rank));
		json_add(object, "size", json_int(runtime->size));
	}
	return list;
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

struct json_object *json_from_tools(const struct latt_snapshot *snapshot, uint64_t parts)
{
	struct json_object *list = snapshot->tools ? json_object_new_array() : NULL;
	FOR_EACH (tool, snapshot->tools, snapshot->tool_count) {
		struct json_object *object = json_append_object(list);
		json_add(object, "name", json_text((*tool)->name));
		json_add(object, "kept", json_object_new_boolean((*tool)->kept));
	}
	return list;
}

static struct json_object *json_from_memory(const struct latt_snapshot *snapshot, uint64_t parts)
{
	const struct latt_memory *memory = snapshot->memory;
	if (!memory)
		return NULL;
	struct json_object *object = json_object_new_object();
	json_add(object, "resident", json_int(memory->resident));
	json_add(object, "swapped", json_int(memory->swapped));
	struct json_object *cgroup = json_add(object, "cgroup", json_object_new_object());
	json_add(cgroup, "path", json_text(memory->cgroup));
	if (memory->cgroup) {
		json_add(cgroup, "limit",
			 memory->cgroup_limit == INT64_MAX ? NULL : json_int(memory->cgroup_limit));
		json_add(cgroup, "usage", json_int(memory->cgroup_usage));
	} else {
		json_add(cgroup, "reason", json_text(memory->why_no_cgroup));
	}
	struct json_object *list = json_add(object, "uses", new_array(memory->use_count));
	FOR_EACH (use, memory->uses, memory->use_count) {
		struct json_object *each = json_append_object(list);
		json_add(each, "kind", json_text((*use)->kind));
		json_add(each, "name", json_text((*use)->name));
		json_add(each, "resident", json_int((*use)->resident));
	}
	return object;
}

static const struct part {
	const char *name;
	uint64_t bit;
	struct json_object *(*to_json)(const struct latt_snapshot *snapshot, uint64_t parts);
} known_parts[] = {
	{ "namespaces", LATT_INSPECT_NAMESPACES, json_from_namespaces },
	{ "threads", LATT_INSPECT_THREADS, json_from_threads },
	{ "tls", LATT_INSPECT_TLS, json_from_tls },
	{ "keys", LATT_INSPECT_KEYS, json_from_keys },
	{ "memory", LATT_INSPECT_MEMORY, json_from_memory },
	{ "runtimes", LATT_INSPECT_RUNTIMES, json_from_runtimes },
	{ "gpu", LATT_INSPECT_GPU, json_from_gpu },
	{ "tools", LATT_INSPECT_TOOLS, json_from_tools },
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

static struct json_object *json_from_snapshot(const struct latt_snapshot *snapshot,
					      struct json_object *only, uint64_t parts)
{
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
			json_add(reply, part->name, part->to_json(snapshot, parts));
	if (snapshot->conflict_count)
		json_add(reply, "conflicts", json_from_conflicts(snapshot));
	reply_add_gaps(reply, snapshot->incomplete, snapshot->incomplete_count);
	return reply;
}

struct json_object *method_inspect(struct call *call)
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
	struct json_object *reply = json_from_snapshot(snapshot, only, parts);
	latt_snapshot_destroy(snapshot);
	return reply;
}
