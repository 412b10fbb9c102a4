#include "daemon/service/snapshot.h"

#include "daemon/service/gpu.h"
#include "proto/macros.h"

static const struct latt_snapshot *snapshot_of(const void *subject)
{
	return ((const struct snapshot_parts *)subject)->snapshot;
}

static void put_path(struct json_writer *writer, const char *key,
		     const struct latt_library *library)
{
	json_put_text(writer, key, library ? library->path : NULL);
}

// An unknown list is null. Returns whether it began one.
static bool begin_list(struct json_writer *writer, const char *key, const void *items)
{
	(items ? json_begin_array : json_put_null)(writer, key);
	return items;
}

static void write_library(struct json_writer *writer, const struct latt_library *library)
{
	json_begin_object(writer, NULL);
	json_put_text(writer, "path", library->path);
	json_put_address(writer, "bias", library->bias);
	json_put_text(writer, "build_id", library->build_id);
	json_put_text(writer, "state", library->state);
	json_put_int(writer, "tls_module", library->tls_module ?: LATT_UNKNOWN);
	if (library->ours)
		json_put_bool(writer, "ours", true);
	json_end_object(writer);
}

void snapshot_write_namespaces(struct json_writer *writer, const char *key, const void *subject)
{
	const struct latt_snapshot *snapshot = snapshot_of(subject);
	json_begin_array(writer, key);
	FOR_EACH (space, snapshot->namespaces, snapshot->namespace_count) {
		json_begin_object(writer, NULL);
		json_put_int(writer, "id", (*space)->id);
		json_begin_array(writer, "libraries");
		FOR_EACH (library, (*space)->libraries, (*space)->library_count)
			write_library(writer, *library);
		json_end_array(writer);
		json_end_object(writer);
	}
	json_end_array(writer);
}

static void write_values(struct json_writer *writer, const char *key,
			 const struct latt_thread_value *values, size_t count, const char *id_key,
			 const char *value_key)
{
	if (!begin_list(writer, key, values))
		return;
	FOR_EACH (value, values, count) {
		json_begin_object(writer, NULL);
		json_put_int(writer, id_key, value->id);
		json_put_address(writer, value_key, value->value);
		json_end_object(writer);
	}
	json_end_array(writer);
}

static void write_thread(struct json_writer *writer, const struct latt_thread *thread,
			 uint64_t parts)
{
	json_begin_object(writer, NULL);
	json_put_int(writer, "tid", thread->tid);
	json_put_pointer(writer, "pthread", thread->pthread);
	json_put_text(writer, "name", thread->name);
	json_put_text(writer, "state", thread->state);
	json_put_text(writer, "role", thread->role);
	json_put_pointer(writer, "start_routine", thread->start_routine);
	json_put_text(writer, "start_routine_name", thread->start_routine_name);
	put_path(writer, "start_routine_library", thread->start_routine_library);
	if (thread->stack_high) {
		json_begin_object(writer, "stack");
		json_put_address(writer, "low", thread->stack_low);
		json_put_address(writer, "high", thread->stack_high);
		json_end_object(writer);
	} else {
		json_put_null(writer, "stack");
	}
	if (parts & LATT_INSPECT_TLS)
		write_values(writer, "tls", thread->tls, thread->tls_count, "module", "address");
	if (parts & LATT_INSPECT_KEYS)
		write_values(writer, "keys", thread->keys, thread->key_count, "key", "value");
	json_end_object(writer);
}

void snapshot_write_threads(struct json_writer *writer, const char *key, const void *subject)
{
	const struct snapshot_parts *taken = subject;
	json_begin_array(writer, key);
	FOR_EACH (thread, taken->snapshot->threads, taken->snapshot->thread_count)
		write_thread(writer, *thread, taken->parts);
	json_end_array(writer);
}

void snapshot_write_tls(struct json_writer *writer, const char *key, const void *subject)
{
	const struct latt_snapshot *snapshot = snapshot_of(subject);
	if (!snapshot->tls_modules) {
		json_put_null(writer, key);
		return;
	}
	json_begin_object(writer, key);
	json_begin_array(writer, "modules");
	FOR_EACH (each, snapshot->tls_modules, snapshot->tls_module_count) {
		const struct latt_tls_module *module = *each;
		json_begin_object(writer, NULL);
		json_put_int(writer, "module", module->id);
		json_put_int(writer, "size", module->size);
		json_put_bool(writer, "static", module->is_static);
		json_put_int(writer, "namespace", module->namespace_id);
		put_path(writer, "library", module->library);
		json_end_object(writer);
	}
	json_end_array(writer);
	json_put_int(writer, "spare_static", snapshot->spare_static_tls);
	json_end_object(writer);
}

void snapshot_write_keys(struct json_writer *writer, const char *key, const void *subject)
{
	const struct latt_snapshot *snapshot = snapshot_of(subject);
	if (!begin_list(writer, key, snapshot->keys))
		return;
	FOR_EACH (each, snapshot->keys, snapshot->key_count) {
		json_begin_object(writer, NULL);
		json_put_int(writer, "key", (*each)->key);
		json_put_int(writer, "namespace", (*each)->namespace_id);
		json_put_pointer(writer, "destructor", (*each)->destructor);
		json_put_text(writer, "destructor_name", (*each)->destructor_name);
		put_path(writer, "destructor_library", (*each)->destructor_library);
		json_end_object(writer);
	}
	json_end_array(writer);
}

static void write_cgroup(struct json_writer *writer, const struct latt_memory *memory)
{
	json_begin_object(writer, "cgroup");
	json_put_text(writer, "path", memory->cgroup);
	if (memory->cgroup) {
		json_put_int(writer, "limit",
			     memory->cgroup_limit == INT64_MAX ? LATT_UNKNOWN
							       : memory->cgroup_limit);
		json_put_int(writer, "usage", memory->cgroup_usage);
	} else {
		json_put_text(writer, "reason", memory->why_no_cgroup);
	}
	json_end_object(writer);
}

void snapshot_write_memory(struct json_writer *writer, const char *key, const void *subject)
{
	const struct latt_memory *memory = snapshot_of(subject)->memory;
	if (!memory) {
		json_put_null(writer, key);
		return;
	}
	json_begin_object(writer, key);
	json_put_int(writer, "resident", memory->resident);
	json_put_int(writer, "swapped", memory->swapped);
	write_cgroup(writer, memory);
	json_begin_array(writer, "uses");
	FOR_EACH (use, memory->uses, memory->use_count) {
		json_begin_object(writer, NULL);
		json_put_text(writer, "kind", (*use)->kind);
		json_put_text(writer, "name", (*use)->name);
		json_put_int(writer, "resident", (*use)->resident);
		json_end_object(writer);
	}
	json_end_array(writer);
	json_end_object(writer);
}

void snapshot_write_runtimes(struct json_writer *writer, const char *key, const void *subject)
{
	const struct latt_snapshot *snapshot = snapshot_of(subject);
	if (!begin_list(writer, key, snapshot->runtimes))
		return;
	FOR_EACH (each, snapshot->runtimes, snapshot->runtime_count) {
		const struct latt_runtime *runtime = *each;
		json_begin_object(writer, NULL);
		json_put_text(writer, "name", runtime->name);
		json_put_text(writer, "version", runtime->version);
		json_put_text(writer, "state", runtime->state);
		json_put_text(writer, "implementation", runtime->implementation);
		put_path(writer, "library", runtime->library);
		json_put_int(writer, "rank", runtime->rank);
		json_put_int(writer, "size", runtime->size);
		json_end_object(writer);
	}
	json_end_array(writer);
}

void snapshot_write_gpu(struct json_writer *writer, const char *key, const void *subject)
{
	AUTO_JSON struct json_object *gpu = json_from_gpu(snapshot_of(subject)->gpu);
	json_put_tree(writer, key, gpu);
}

void snapshot_write_tools(struct json_writer *writer, const char *key, const void *subject)
{
	const struct latt_snapshot *snapshot = snapshot_of(subject);
	if (!begin_list(writer, key, snapshot->tools))
		return;
	FOR_EACH (tool, snapshot->tools, snapshot->tool_count) {
		json_begin_object(writer, NULL);
		json_put_text(writer, "name", (*tool)->name);
		json_put_bool(writer, "kept", (*tool)->kept);
		json_end_object(writer);
	}
	json_end_array(writer);
}
