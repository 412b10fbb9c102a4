#include "proto/schema.h"

#include "proto/macros.h"

_Static_assert(sizeof(struct latt_event) == 192, "tools make events too, so the size is fixed");

// clang-format off
#define FIELD(name, type, member) { name, LATT_FIELD_##type, offsetof(struct latt_event, member) }
#define POINTER(name, member) { name, LATT_FIELD_ADDRESS, offsetof(struct latt_event, member), true }

// Records carry fields by position. A released agent sends just those that it knew, so a new field
// goes at the end of its list, and record_decode() must then do without it.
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
	FIELD("route", STRING, replay_end.route), \
	FIELD("gpu", STRING, replay_end.gpu) }
#define RUNTIME_FIELDS { \
	FIELD("name", STRING, runtime.name), \
	FIELD("version", STRING, runtime.version), \
	FIELD("implementation", STRING, runtime.implementation), \
	FIELD("library", INT, runtime.library), \
	FIELD("rank", INT, runtime.rank), \
	FIELD("size", INT, runtime.size), \
	POINTER("api", runtime.api) }
#define SPAN(subject) \
	FIELD(subject, STRING, span.name), \
	FIELD("tid", INT, span.tid), \
	FIELD("code", ADDRESS, span.code)
#define SPAN_FIELDS(subject) { SPAN(subject), FIELD("duration_ns", INT, span.duration_ns) }
#define COUNTER_FIELDS { \
	FIELD("name", STRING, counter.name), \
	FIELD("tid", INT, counter.tid), \
	FIELD("value", REAL, counter.value) }
#define ROLE_FIELDS { \
	FIELD("runtime", INT, role.runtime), \
	FIELD("tid", INT, role.tid), \
	FIELD("role", STRING, role.name) }
#define OBJECT_FIELDS { \
	FIELD("runtime", INT, object.runtime), \
	FIELD("handle", ADDRESS, object.handle), \
	FIELD("type", STRING, object.type), \
	FIELD("name", STRING, object.name) }
#define CALL_FIELDS { \
	FIELD("function", STRING, call.function), \
	FIELD("tid", INT, call.tid), \
	FIELD("duration_ns", INT, call.duration_ns) }
#define EXIT_FIELDS { \
	FIELD("status", INT, process_exit.status), \
	FIELD("signal", INT, process_exit.signal) }
#define GPU_AGENT_FIELDS { \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("handle", ADDRESS, gpu_object.handle), \
	FIELD("name", STRING, gpu_object.name), \
	FIELD("type", STRING, gpu_object.type) }
#define GPU_QUEUE_FIELDS { \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("handle", ADDRESS, gpu_object.handle), \
	FIELD("agent", INT, gpu_object.agent), \
	FIELD("size", INT, gpu_object.size) }
#define GPU_CODE_FIELDS { \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("address", ADDRESS, gpu_object.handle), \
	FIELD("size", INT, gpu_object.size), \
	FIELD("agent", INT, gpu_object.agent), \
	FIELD("uri", STRING, gpu_object.name) }
#define GPU_MEMORY \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("address", ADDRESS, gpu_object.handle), \
	FIELD("size", INT, gpu_object.size), \
	FIELD("agent", INT, gpu_object.agent)
#define GPU_CALL \
	FIELD("runtime", STRING, gpu_call.runtime), \
	FIELD("function", STRING, gpu_call.function), \
	FIELD("correlation", INT, gpu_call.correlation), \
	FIELD("parent", INT, gpu_call.parent), \
	FIELD("tid", INT, gpu_call.tid)
#define GPU_CALL_FIELDS { \
	GPU_CALL, \
	FIELD("duration_ns", INT, gpu_call.duration_ns), \
	FIELD("result", INT, gpu_call.result) }
#define GPU_STACK_FIELDS { \
	FIELD("correlation", INT, gpu_stack.correlation), \
	FIELD("tid", INT, gpu_stack.tid), \
	FIELD("frames", STRING, gpu_stack.frames) }
#define GPU_KERNEL \
	FIELD("runtime", STRING, gpu_kernel.runtime), \
	FIELD("name", STRING, gpu_kernel.name), \
	FIELD("correlation", INT, gpu_kernel.correlation), \
	FIELD("tid", INT, gpu_kernel.tid), \
	FIELD("queue", INT, gpu_kernel.queue), \
	FIELD("agent", INT, gpu_kernel.agent), \
	FIELD("packet", INT, gpu_kernel.packet), \
	FIELD("range", INT, gpu_kernel.range)
#define GPU_DISPATCH_FIELDS { \
	GPU_KERNEL, \
	FIELD("grid_x", INT, gpu_kernel.grid[0]), \
	FIELD("grid_y", INT, gpu_kernel.grid[1]), \
	FIELD("grid_z", INT, gpu_kernel.grid[2]), \
	FIELD("group_x", INT, gpu_kernel.group[0]), \
	FIELD("group_y", INT, gpu_kernel.group[1]), \
	FIELD("group_z", INT, gpu_kernel.group[2]) }
#define GPU_COPY_FIELDS { \
	FIELD("runtime", STRING, gpu_copy.runtime), \
	FIELD("correlation", INT, gpu_copy.correlation), \
	FIELD("tid", INT, gpu_copy.tid), \
	FIELD("bytes", INT, gpu_copy.bytes), \
	FIELD("from", INT, gpu_copy.from), \
	FIELD("to", INT, gpu_copy.to), \
	FIELD("range", INT, gpu_copy.range), \
	FIELD("duration_ns", INT, gpu_copy.duration_ns) }
#define GPU_COUNTER_FIELDS { \
	FIELD("correlation", INT, gpu_counter.correlation), \
	FIELD("name", STRING, gpu_counter.name), \
	FIELD("value", INT, gpu_counter.value) }
#define GPU_RANGE_FIELDS { \
	FIELD("name", STRING, gpu_range.name), \
	FIELD("tid", INT, gpu_range.tid), \
	FIELD("parent", INT, gpu_range.parent) }
#define GPU_RANGE_END_FIELDS { \
	FIELD("tid", INT, gpu_range.tid), \
	FIELD("duration_ns", INT, gpu_range.duration_ns) }

const struct schema_event schema_events[SCHEMA_KIND_LIMIT] = {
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
	[LATT_EVENT_GPU_AGENT] = { "gpu_agent", GPU_AGENT_FIELDS, LATT_EVENT_GPU_AGENT_END, true },
	[LATT_EVENT_GPU_AGENT_END] = { "gpu_agent_end", GPU_AGENT_FIELDS, 0, true },
	[LATT_EVENT_GPU_QUEUE_CREATE] =
		{ "gpu_queue_create", GPU_QUEUE_FIELDS, LATT_EVENT_GPU_QUEUE_DESTROY, true },
	[LATT_EVENT_GPU_QUEUE_DESTROY] = { "gpu_queue_destroy", GPU_QUEUE_FIELDS, 0, true },
	[LATT_EVENT_GPU_CODE_LOAD] =
		{ "gpu_code_load", GPU_CODE_FIELDS, LATT_EVENT_GPU_CODE_UNLOAD, true },
	[LATT_EVENT_GPU_CODE_UNLOAD] = { "gpu_code_unload", GPU_CODE_FIELDS, 0, true },
	[LATT_EVENT_GPU_ALLOC] = { "gpu_alloc",
		{ GPU_MEMORY, FIELD("correlation", INT, gpu_object.correlation) },
		LATT_EVENT_GPU_FREE, true },
	[LATT_EVENT_GPU_FREE] = { "gpu_free", { GPU_MEMORY }, 0, true },
	[LATT_EVENT_GPU_CALL_ENTER] = { "gpu_call_enter", { GPU_CALL }, 0, true },
	[LATT_EVENT_GPU_CALL] = { "gpu_call", GPU_CALL_FIELDS, 0, true },
	[LATT_EVENT_GPU_STACK] = { "gpu_stack", GPU_STACK_FIELDS, 0, true },
	[LATT_EVENT_GPU_DISPATCH] = { "gpu_dispatch", GPU_DISPATCH_FIELDS, 0, true },
	[LATT_EVENT_GPU_KERNEL] = { "gpu_kernel",
		{ GPU_KERNEL, FIELD("duration_ns", INT, gpu_kernel.duration_ns) },
		0, true },
	[LATT_EVENT_GPU_COPY] = { "gpu_copy", GPU_COPY_FIELDS, 0, true },
	[LATT_EVENT_GPU_COUNTER] = { "gpu_counter", GPU_COUNTER_FIELDS, 0, true },
	[LATT_EVENT_GPU_RETIRE] =
		{ "gpu_retire", { FIELD("correlation", INT, gpu_retire.correlation) }, 0, true },
	[LATT_EVENT_GPU_RANGE_BEGIN] = { "gpu_range_begin", GPU_RANGE_FIELDS, 0, true },
	[LATT_EVENT_GPU_RANGE_END] = { "gpu_range_end", GPU_RANGE_END_FIELDS, 0, true },
	[LATT_EVENT_GPU_MARK] = { "gpu_mark", GPU_RANGE_FIELDS, 0, true },
	[LATT_EVENT_PROFILE] = { "profile", { FIELD("pprof", STRING, profile.pprof),
		FIELD("snapshot", INT, profile.snapshot) }, 0, false },
	[LATT_EVENT_OPENMP_REGION_ENTER] = { "openmp_region_enter", { SPAN("name") }, 0, true },
	[LATT_EVENT_OPENMP_REGION] = { "openmp_region", SPAN_FIELDS("name"), 0, true },
	[LATT_EVENT_MPI_CALL] = { "mpi_call", SPAN_FIELDS("function"), 0, true },
	[LATT_EVENT_PERFSTUBS_TIMER] = { "perfstubs_timer", SPAN_FIELDS("name"), 0, true },
	[LATT_EVENT_PERFSTUBS_COUNTER] = { "perfstubs_counter", COUNTER_FIELDS, 0, true },
	[LATT_EVENT_ROLE_TAKE] = { "role_take", ROLE_FIELDS, LATT_EVENT_ROLE_DROP, true },
	[LATT_EVENT_ROLE_DROP] = { "role_drop", ROLE_FIELDS, 0, true },
	[LATT_EVENT_OBJECT_CREATE] =
		{ "object_create", OBJECT_FIELDS, LATT_EVENT_OBJECT_DESTROY, true },
	[LATT_EVENT_OBJECT_DESTROY] = { "object_destroy", OBJECT_FIELDS, 0, true },
};
// clang-format on

bool schema_ends_with_library(enum latt_event_kind kind)
{
	return kind == LATT_EVENT_TLS_MODULE || kind == LATT_EVENT_LIBRARY_INIT_BEGIN ||
	       kind == LATT_EVENT_LIBRARY_INIT_END;
}

bool schema_is_birth(enum latt_event_kind kind)
{
	// A phase ends with the next.
	return schema_events[kind].ended_by || schema_ends_with_library(kind) ||
	       kind == LATT_EVENT_PROCESS_PHASE;
}

const char *schema_phase_name(enum latt_phase phase)
{
	static const char *const names[] = { NULL, "loading", "constructors", "main", "exiting" };
	return phase < ARRAY_SIZE(names) ? names[phase] : NULL;
}
