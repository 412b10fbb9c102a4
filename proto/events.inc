// A row for each kind of event: EVENT(kind, name, FIELDS(...), further members of schema_event).
// Whoever includes this defines EVENT.
//
// Records carry fields by position, so a new one goes at the end of its row. An older agent does
// not send it, and it then reads as unknown: for that, a new address must be a POINTER.

#ifdef FIELD // The lists that rows share.
#define NAMESPACE FIELD("namespace", INT, loader_namespace.id)
#define LIBRARY \
	FIELD("path", STRING, library.path), \
	FIELD("bias", ADDRESS, library.bias), \
	FIELD("namespace", INT, library.namespace_id), \
	FIELD("build_id", STRING, library.build_id)
#define KEY FIELD("key", INT, key.key), POINTER("destructor", key.destructor)
#define THREAD \
	FIELD("tid", INT, thread.tid), \
	FIELD("role", STRING, thread.role), \
	POINTER("pthread", thread.pthread), \
	POINTER("start_routine", thread.start_routine)
#define RUNTIME \
	FIELD("name", STRING, runtime.name), \
	FIELD("version", STRING, runtime.version), \
	FIELD("implementation", STRING, runtime.implementation), \
	FIELD("library", INT, runtime.library), \
	FIELD("rank", INT, runtime.rank), \
	FIELD("size", INT, runtime.size), \
	POINTER("api", runtime.api)
#define SPAN_ENTRY(subject) \
	FIELD(subject, STRING, span.name), \
	FIELD("tid", INT, span.tid), \
	FIELD("code", ADDRESS, span.code)
#define SPAN(subject) SPAN_ENTRY(subject), FIELD("duration_ns", INT, span.duration_ns)
#define ROLE \
	FIELD("runtime", INT, role.runtime), \
	FIELD("tid", INT, role.tid), \
	FIELD("role", STRING, role.name)
#define OBJECT \
	FIELD("runtime", INT, object.runtime), \
	FIELD("handle", ADDRESS, object.handle), \
	FIELD("type", STRING, object.type), \
	FIELD("name", STRING, object.name)
#define GPU_AGENT \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("handle", ADDRESS, gpu_object.handle), \
	FIELD("name", STRING, gpu_object.name), \
	FIELD("type", STRING, gpu_object.type)
#define GPU_QUEUE \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("handle", ADDRESS, gpu_object.handle), \
	FIELD("agent", INT, gpu_object.agent), \
	FIELD("size", INT, gpu_object.size)
#define GPU_MEMORY \
	FIELD("runtime", STRING, gpu_object.runtime), \
	FIELD("address", ADDRESS, gpu_object.handle), \
	FIELD("size", INT, gpu_object.size), \
	FIELD("agent", INT, gpu_object.agent)
#define GPU_CODE GPU_MEMORY, FIELD("uri", STRING, gpu_object.name)
#define GPU_CALL \
	FIELD("runtime", STRING, gpu_call.runtime), \
	FIELD("function", STRING, gpu_call.function), \
	FIELD("correlation", INT, gpu_call.correlation), \
	FIELD("parent", INT, gpu_call.parent), \
	FIELD("tid", INT, gpu_call.tid)
#define GPU_KERNEL \
	FIELD("runtime", STRING, gpu_kernel.runtime), \
	FIELD("name", STRING, gpu_kernel.name), \
	FIELD("correlation", INT, gpu_kernel.correlation), \
	FIELD("tid", INT, gpu_kernel.tid), \
	FIELD("queue", INT, gpu_kernel.queue), \
	FIELD("agent", INT, gpu_kernel.agent), \
	FIELD("packet", INT, gpu_kernel.packet), \
	FIELD("range", INT, gpu_kernel.range)
#define GPU_RANGE \
	FIELD("name", STRING, gpu_range.name), \
	FIELD("tid", INT, gpu_range.tid), \
	FIELD("parent", INT, gpu_range.parent)
#endif

// The loader.
EVENT(NAMESPACE_CREATE, "namespace_create", FIELDS(NAMESPACE), .group = "namespace",
      .ended_by = LATT_EVENT_NAMESPACE_DESTROY)
EVENT(NAMESPACE_DESTROY, "namespace_destroy", FIELDS(NAMESPACE), .group = "namespace")
EVENT(LIBRARY_LOAD, "library_load", FIELDS(LIBRARY), .group = "library",
      .ended_by = LATT_EVENT_LIBRARY_UNLOAD)
EVENT(LIBRARY_UNLOAD, "library_unload", FIELDS(LIBRARY), .group = "library")
EVENT(LIBRARY_INIT_BEGIN, "library_init_begin", FIELDS(LIBRARY), .group = "init",
      .ends_with_library = true)
EVENT(LIBRARY_INIT_END, "library_init_end", FIELDS(LIBRARY), .group = "init",
      .ends_with_library = true)
EVENT(LIBRARY_FINI_BEGIN, "library_fini_begin", FIELDS(LIBRARY), .group = "fini")
EVENT(LIBRARY_FINI_END, "library_fini_end", FIELDS(LIBRARY), .group = "fini")
EVENT(LOADER_STATE, "loader_state", FIELDS(FIELD("state", STRING, loader_state.state)),
      .group = "loader", .has_no_id = true)
EVENT(TLS_MODULE, "tls_module",
      FIELDS(FIELD("module", INT, tls.module),
	     FIELD("size", INT, tls.size),
	     FIELD("library", INT, tls.library)),
      .group = "tls", .ends_with_library = true)

// Threads and the process.
EVENT(KEY_CREATE, "key_create", FIELDS(KEY), .group = "key", .ended_by = LATT_EVENT_KEY_DELETE)
EVENT(KEY_DELETE, "key_delete", FIELDS(KEY), .group = "key")
EVENT(THREAD_CREATE, "thread_create", FIELDS(THREAD), .group = "thread", .has_no_id = true)
EVENT(THREAD_START, "thread_start", FIELDS(THREAD), .group = "thread",
      .ended_by = LATT_EVENT_THREAD_EXIT)
EVENT(THREAD_EXIT, "thread_exit", FIELDS(THREAD), .group = "thread")
EVENT(THREAD_MISSED, "thread_missed",
      FIELDS(FIELD("tid", INT, thread.tid), FIELD("reason", STRING, thread.reason)))
EVENT(PROCESS_PHASE, "process_phase", FIELDS(FIELD("phase", STRING, process_phase.name)),
      .group = "process")
EVENT(PROCESS_FORK, "process_fork", FIELDS(FIELD("child", INT, process_fork.child)),
      .group = "process", .has_no_id = true)
EVENT(PROCESS_EXEC, "process_exec", FIELDS(FIELD("exe", STRING, process_exec.exe)),
      .clients_only = true)
EVENT(PROCESS_EXIT, "process_exit",
      FIELDS(FIELD("status", INT, process_exit.status), FIELD("signal", INT, process_exit.signal)),
      .clients_only = true)

// The stream itself, and what tools send.
EVENT(REPLAY_END, "replay_end",
      FIELDS(FIELD("incomplete", STRING, replay_end.incomplete),
	     FIELD("route", STRING, replay_end.route),
	     FIELD("gpu", STRING, replay_end.gpu)))
EVENT(LOST, "lost", FIELDS(FIELD("count", INT, lost.count)))
EVENT(CALL, "call",
      FIELDS(FIELD("function", STRING, call.function),
	     FIELD("tid", INT, call.tid),
	     FIELD("duration_ns", INT, call.duration_ns)),
      .clients_only = true, .has_no_id = true)
EVENT(LOG, "log", FIELDS(FIELD("message", STRING, log.message)), .clients_only = true)
EVENT(RECORD, "record", FIELDS(FIELD("name", STRING, record.name)), .clients_only = true)
EVENT(PROFILE, "profile",
      FIELDS(FIELD("pprof", STRING, profile.pprof), FIELD("snapshot", INT, profile.snapshot)),
      .clients_only = true)

// Runtimes.
EVENT(RUNTIME_INIT, "runtime_init", FIELDS(RUNTIME), .group = "runtime",
      .ended_by = LATT_EVENT_RUNTIME_FINI)
EVENT(RUNTIME_FINI, "runtime_fini", FIELDS(RUNTIME), .group = "runtime")
EVENT(ROLE_TAKE, "role_take", FIELDS(ROLE), .group = "runtime", .ended_by = LATT_EVENT_ROLE_DROP)
EVENT(ROLE_DROP, "role_drop", FIELDS(ROLE), .group = "runtime")
EVENT(OBJECT_CREATE, "object_create", FIELDS(OBJECT), .group = "runtime",
      .ended_by = LATT_EVENT_OBJECT_DESTROY)
EVENT(OBJECT_DESTROY, "object_destroy", FIELDS(OBJECT), .group = "runtime")
EVENT(OPENMP_REGION_ENTER, "openmp_region_enter", FIELDS(SPAN_ENTRY("name")), .group = "openmp")
EVENT(OPENMP_REGION, "openmp_region", FIELDS(SPAN("name")), .group = "openmp")
EVENT(MPI_CALL, "mpi_call", FIELDS(SPAN("function")), .group = "mpi")
EVENT(PERFSTUBS_TIMER, "perfstubs_timer", FIELDS(SPAN("name")), .group = "perfstubs")
EVENT(PERFSTUBS_COUNTER, "perfstubs_counter",
      FIELDS(FIELD("name", STRING, counter.name),
	     FIELD("tid", INT, counter.tid),
	     FIELD("value", REAL, counter.value)),
      .group = "perfstubs")

// GPUs.
EVENT(GPU_AGENT, "gpu_agent", FIELDS(GPU_AGENT), .group = "gpu",
      .ended_by = LATT_EVENT_GPU_AGENT_END)
EVENT(GPU_AGENT_END, "gpu_agent_end", FIELDS(GPU_AGENT), .group = "gpu")
EVENT(GPU_QUEUE_CREATE, "gpu_queue_create", FIELDS(GPU_QUEUE), .group = "gpu",
      .ended_by = LATT_EVENT_GPU_QUEUE_DESTROY)
EVENT(GPU_QUEUE_DESTROY, "gpu_queue_destroy", FIELDS(GPU_QUEUE), .group = "gpu")
EVENT(GPU_CODE_LOAD, "gpu_code_load", FIELDS(GPU_CODE), .group = "gpu",
      .ended_by = LATT_EVENT_GPU_CODE_UNLOAD)
EVENT(GPU_CODE_UNLOAD, "gpu_code_unload", FIELDS(GPU_CODE), .group = "gpu")
EVENT(GPU_ALLOC, "gpu_alloc", FIELDS(GPU_MEMORY, FIELD("correlation", INT, gpu_object.correlation)),
      .group = "gpu", .ended_by = LATT_EVENT_GPU_FREE)
EVENT(GPU_FREE, "gpu_free", FIELDS(GPU_MEMORY), .group = "gpu")
EVENT(GPU_CALL_ENTER, "gpu_call_enter", FIELDS(GPU_CALL), .group = "gpu", .stands_alone = true)
EVENT(GPU_CALL, "gpu_call",
      FIELDS(GPU_CALL,
	     FIELD("duration_ns", INT, gpu_call.duration_ns),
	     FIELD("result", INT, gpu_call.result)),
      .group = "gpu", .stands_alone = true)
EVENT(GPU_STACK, "gpu_stack",
      FIELDS(FIELD("correlation", INT, gpu_stack.correlation),
	     FIELD("tid", INT, gpu_stack.tid),
	     FIELD("frames", STRING, gpu_stack.frames)),
      .group = "gpu")
EVENT(GPU_DISPATCH, "gpu_dispatch",
      FIELDS(GPU_KERNEL,
	     FIELD("grid_x", INT, gpu_kernel.grid[0]),
	     FIELD("grid_y", INT, gpu_kernel.grid[1]),
	     FIELD("grid_z", INT, gpu_kernel.grid[2]),
	     FIELD("group_x", INT, gpu_kernel.group[0]),
	     FIELD("group_y", INT, gpu_kernel.group[1]),
	     FIELD("group_z", INT, gpu_kernel.group[2])),
      .group = "gpu")
EVENT(GPU_KERNEL, "gpu_kernel",
      FIELDS(GPU_KERNEL, FIELD("duration_ns", INT, gpu_kernel.duration_ns)), .group = "gpu")
EVENT(GPU_COPY, "gpu_copy",
      FIELDS(FIELD("runtime", STRING, gpu_copy.runtime),
	     FIELD("correlation", INT, gpu_copy.correlation),
	     FIELD("tid", INT, gpu_copy.tid),
	     FIELD("bytes", INT, gpu_copy.bytes),
	     FIELD("from", INT, gpu_copy.from),
	     FIELD("to", INT, gpu_copy.to),
	     FIELD("range", INT, gpu_copy.range),
	     FIELD("duration_ns", INT, gpu_copy.duration_ns)),
      .group = "gpu")
EVENT(GPU_COUNTER, "gpu_counter",
      FIELDS(FIELD("correlation", INT, gpu_counter.correlation),
	     FIELD("name", STRING, gpu_counter.name),
	     FIELD("value", INT, gpu_counter.value)),
      .group = "gpu")
EVENT(GPU_RETIRE, "gpu_retire", FIELDS(FIELD("correlation", INT, gpu_retire.correlation)),
      .group = "gpu")
EVENT(GPU_RANGE_BEGIN, "gpu_range_begin", FIELDS(GPU_RANGE), .group = "gpu", .stands_alone = true)
EVENT(GPU_RANGE_END, "gpu_range_end",
      FIELDS(FIELD("tid", INT, gpu_range.tid), FIELD("duration_ns", INT, gpu_range.duration_ns)),
      .group = "gpu", .stands_alone = true)
EVENT(GPU_MARK, "gpu_mark", FIELDS(GPU_RANGE), .group = "gpu", .stands_alone = true)

#undef EVENT
