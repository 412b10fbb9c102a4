#include "proto/schema.h"

#include "proto/macros.h"

// clang-format off
#define FIELD(name, type, member) { name, LATT_FIELD_##type, offsetof(struct latt_event, member) }
#define POINTER(name, member) { name, LATT_FIELD_ADDRESS, offsetof(struct latt_event, member), true }

// Records carry fields by position, so a new field goes at the end of its list.
#define NAMESPACE_FIELDS { FIELD("namespace", INT, loader_namespace.id) }
#define LIBRARY_FIELDS { \
	FIELD("path", STRING, library.path), \
	FIELD("bias", ADDRESS, library.bias), \
	FIELD("namespace", INT, library.namespace_id), \
	FIELD("build_id", STRING, library.build_id) }
#define TLS_FIELDS { \
	FIELD("module", INT, tls.module), \
	FIELD("size", INT, tls.size), \
	FIELD("library", INT, tls.library) }
#define KEY_FIELDS { FIELD("key", INT, key.key), POINTER("destructor", key.destructor) }
#define THREAD_FIELDS { \
	FIELD("tid", INT, thread.tid), \
	FIELD("role", STRING, thread.role), \
	POINTER("pthread", thread.pthread), \
	POINTER("start_routine", thread.start_routine) }
#define MISSED_FIELDS { FIELD("tid", INT, thread.tid), FIELD("reason", STRING, thread.reason) }
#define REPLAY_END_FIELDS { \
	FIELD("incomplete", STRING, replay_end.incomplete), \
	FIELD("route", STRING, replay_end.route) }
#define RUNTIME_FIELDS { \
	FIELD("name", STRING, runtime.name), \
	FIELD("version", STRING, runtime.version), \
	FIELD("implementation", STRING, runtime.implementation), \
	FIELD("library", INT, runtime.library) }
#define CALL_FIELDS { \
	FIELD("function", STRING, call.function), \
	FIELD("tid", INT, call.tid), \
	FIELD("duration_ns", INT, call.duration_ns) }
#define EXIT_FIELDS { \
	FIELD("status", INT, process_exit.status), \
	FIELD("signal", INT, process_exit.signal) }

static const struct schema_event events[SCHEMA_KIND_LIMIT] = {
	[LATT_EVENT_NAMESPACE_CREATE] =
		{ "namespace_create", NAMESPACE_FIELDS, LATT_EVENT_NAMESPACE_DESTROY, true },
	[LATT_EVENT_NAMESPACE_DESTROY] = { "namespace_destroy", NAMESPACE_FIELDS, 0, true },
	[LATT_EVENT_LIBRARY_LOAD] =
		{ "library_load", LIBRARY_FIELDS, LATT_EVENT_LIBRARY_UNLOAD, true },
	[LATT_EVENT_LIBRARY_UNLOAD] = { "library_unload", LIBRARY_FIELDS, 0, true },
	[LATT_EVENT_TLS_MODULE] = { "tls_module", TLS_FIELDS, 0, true },
	[LATT_EVENT_KEY_CREATE] = { "key_create", KEY_FIELDS, LATT_EVENT_KEY_DELETE, true },
	[LATT_EVENT_KEY_DELETE] = { "key_delete", KEY_FIELDS, 0, true },
	[LATT_EVENT_THREAD_START] = { "thread_start", THREAD_FIELDS, LATT_EVENT_THREAD_EXIT, true },
	[LATT_EVENT_THREAD_EXIT] = { "thread_exit", THREAD_FIELDS, 0, true },
	[LATT_EVENT_REPLAY_END] = { "replay_end", REPLAY_END_FIELDS, 0, true },
	[LATT_EVENT_LOST] = { "lost", { FIELD("count", INT, lost.count) }, 0, true },
	[LATT_EVENT_LIBRARY_INIT_BEGIN] = { "library_init_begin", LIBRARY_FIELDS, 0, true },
	[LATT_EVENT_LIBRARY_INIT_END] = { "library_init_end", LIBRARY_FIELDS, 0, true },
	[LATT_EVENT_LIBRARY_FINI_BEGIN] = { "library_fini_begin", LIBRARY_FIELDS, 0, true },
	[LATT_EVENT_LIBRARY_FINI_END] = { "library_fini_end", LIBRARY_FIELDS, 0, true },
	[LATT_EVENT_LOADER_STATE] =
		{ "loader_state", { FIELD("state", STRING, loader_state.state) }, 0, true },
	[LATT_EVENT_THREAD_CREATE] = { "thread_create", THREAD_FIELDS, 0, true },
	[LATT_EVENT_CALL] = { "call", CALL_FIELDS, 0, false },
	[LATT_EVENT_LOG] = { "log", { FIELD("message", STRING, log.message) }, 0, false },
	[LATT_EVENT_RECORD] = { "record", { FIELD("name", STRING, record.name) }, 0, false },
	[LATT_EVENT_PROCESS_EXEC] =
		{ "process_exec", { FIELD("exe", STRING, process_exec.exe) }, 0, false },
	[LATT_EVENT_PROCESS_EXIT] = { "process_exit", EXIT_FIELDS, 0, false },
	[LATT_EVENT_PROCESS_FORK] =
		{ "process_fork", { FIELD("child", INT, process_fork.child) }, 0, true },
	[LATT_EVENT_PROCESS_PHASE] =
		{ "process_phase", { FIELD("phase", STRING, process_phase.name) }, 0, true },
	[LATT_EVENT_RUNTIME_INIT] = { "runtime_init", RUNTIME_FIELDS, LATT_EVENT_RUNTIME_FINI, true },
	[LATT_EVENT_RUNTIME_FINI] = { "runtime_fini", RUNTIME_FIELDS, 0, true },
	[LATT_EVENT_THREAD_MISSED] = { "thread_missed", MISSED_FIELDS, 0, true },
};
// clang-format on

const struct schema_event *schema_find(uint32_t kind)
{
	return kind < ARRAY_SIZE(events) && events[kind].name ? &events[kind] : NULL;
}

bool schema_ends_with_library(enum latt_event_kind kind)
{
	return kind == LATT_EVENT_TLS_MODULE || kind == LATT_EVENT_LIBRARY_INIT_BEGIN ||
	       kind == LATT_EVENT_LIBRARY_INIT_END;
}

bool schema_is_birth(enum latt_event_kind kind)
{
	// A phase ends with the next.
	return events[kind].ended_by || schema_ends_with_library(kind) ||
	       kind == LATT_EVENT_PROCESS_PHASE;
}

const char *schema_phase_name(enum latt_phase phase)
{
	static const char *const names[] = { NULL, "loading", "constructors", "main", "exiting" };
	return phase < ARRAY_SIZE(names) ? names[phase] : NULL;
}

// Every member is one 64-bit word, whatever its type.
struct latt_field schema_get(const struct schema_field *field, const struct latt_event *event)
{
	struct latt_field value = { .name = field->name, .type = field->type };
	__builtin_memcpy(&value.address, (const char *)event + field->offset, sizeof(uint64_t));
	return value;
}

void schema_set(const struct schema_field *field, struct latt_event *event,
		const struct latt_field *value)
{
	__builtin_memcpy((char *)event + field->offset, &value->address, sizeof(uint64_t));
}
