/** @file
 * The interface for tools: shared libraries that lateattach loads into a running process.
 *
 * A tool defines latt_tool_init() and links against nothing:
 *
 *     cc -shared -fPIC $(pkg-config --cflags lateattach-tool) -o mytool.so mytool.c
 *
 * Unless it says otherwise, each call returns 0 or a negative errno value, leaves errno alone, and
 * may be made from any thread and any callback. A bad argument gives -EINVAL, and lack of memory
 * -ENOMEM. Once the tool has finished, and in a forked child, calls fail with -ESHUTDOWN. A tool's
 * library is never unloaded, so its statics last from one start to the next.
 */
#ifndef LATEATTACH_TOOL_H
#define LATEATTACH_TOOL_H

#include <errno.h>
#include <lateattach/demangle.h>
#include <lateattach/event.h>
#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One running instance of a tool. */
struct latt_tool {
	const struct latt_tool_api *api; /**< Private: the functions below use it. */
	void *data;			 /**< The tool's own. NULL at first. */
};

/** `event` and its strings are valid until the callback returns. */
typedef void latt_callback(struct latt_tool *tool, const struct latt_event *event, void *context);
typedef void latt_deferred(struct latt_tool *tool, void *context);

struct latt_api_tables;
struct latt_binding_info;
struct latt_call;
struct latt_library_info;
struct latt_operation;
struct latt_probe_info;
typedef void *latt_binding_hook(struct latt_tool *tool, const struct latt_binding_info *binding,
				void *context);
typedef void latt_tables_callback(struct latt_tool *tool, const struct latt_api_tables *tables,
				  void *context);
typedef void latt_call_hook(struct latt_tool *tool, struct latt_call *call, void *context);
typedef void latt_probe_hook(struct latt_tool *tool, const struct latt_probe_info *probe,
			     void *context);
typedef void latt_operation_hook(struct latt_tool *tool, const struct latt_operation *operation,
				 void *context);

/** Private. It grows at its end. */
struct latt_tool_api {
	size_t size;
	int (*subscribe)(struct latt_tool *, enum latt_event_kind, latt_callback *, void *);
	int (*defer)(struct latt_tool *, latt_deferred *, void *);
	const char *(*option)(struct latt_tool *, const char *);
	int (*forward)(struct latt_tool *, const struct latt_event *);
	int (*emit)(struct latt_tool *, const char *, const struct latt_field *, size_t);
	int (*vlog)(struct latt_tool *, const char *, va_list);
	const char *(*demangle)(const char *, char *, size_t, unsigned);
	int (*runtime_state)(struct latt_tool *, const char *);
	int (*runtime_when)(struct latt_tool *, const char *, enum latt_runtime_state,
			    latt_deferred *, void *);
	int (*runtime_load)(struct latt_tool *, const char *, enum latt_runtime_state,
			    const char *);
	int (*runtime_initialise)(struct latt_tool *, const char *);
	int (*on_each_thread)(struct latt_tool *, latt_callback *, void *);
	int (*phase)(struct latt_tool *);
	int (*wrap)(struct latt_tool *, const char *, const char *, void *, void *, unsigned);
	int (*hook)(struct latt_tool *, const char *, const char *, latt_call_hook *,
		    latt_call_hook *, void *, unsigned);
	int (*unwrap)(struct latt_tool *, const char *);
	int (*on_operations)(struct latt_tool *, unsigned, latt_operation_hook *,
			     latt_operation_hook *, void *);
	void *(*thread_data)(struct latt_tool *);
	int64_t (*now_ns)(void);
	int (*find_library)(struct latt_tool *, const char *, const void *,
			    struct latt_library_info *);
	int (*find_symbol)(struct latt_tool *, const char *, const char *, void *);
	int (*on_binding)(struct latt_tool *, latt_binding_hook *, void *);
	int (*rebind)(struct latt_tool *, const char *, const char *, void *, void *);
	int (*redirect)(struct latt_tool *, const char *, const char *, unsigned);
	int (*stay_for_destructors)(struct latt_tool *, bool);
	int (*on_probe)(struct latt_tool *, const char *, const char *, latt_probe_hook *, void *,
			unsigned);
	int (*off_probe)(struct latt_tool *, const char *);
	int (*backtrace)(struct latt_tool *, const void *, uint64_t *, size_t, bool *);
	int (*gpu_follow)(struct latt_tool *, unsigned);
	int (*gpu_counter)(struct latt_tool *, int64_t, const char *, int64_t);
	int (*api_tables)(struct latt_tool *, unsigned, latt_tables_callback *, void *);
	int (*every)(struct latt_tool *, int64_t, latt_deferred *, void *);
	const char *(*event_group)(enum latt_event_kind);
	const char *(*gpu_runtime)(size_t);
};

/** Private: a process's agent may be older than this header, and have a shorter table. */
#define LATT_TOOL_HAS(tool, entry) (offsetof(struct latt_tool_api, entry) < (tool)->api->size)
#define LATT_TOOL_CALL(tool, entry, ...) \
	(LATT_TOOL_HAS(tool, entry) ? (tool)->api->entry(tool, __VA_ARGS__) : -ENOSYS)

#define LATT_TOOL_EXPORT __attribute__((visibility("default")))

/**
 * The version of this interface. An older agent refuses the tool. One that can do without the newer
 * calls defines a lower number before it includes this file, and then gets -ENOSYS from them.
 */
#ifndef LATT_TOOL_INTERFACE
#define LATT_TOOL_INTERFACE 1
#endif
#ifndef LATT_TOOL_AGENT
LATT_TOOL_EXPORT __attribute__((weak)) extern const uint32_t latt_tool_interface;
const uint32_t latt_tool_interface = LATT_TOOL_INTERFACE;
#endif

/**
 * Defined by the tool; runs on the control thread. Return 0 to start. Anything else is reported to
 * the user with the last latt_log() message, and the tool gets no further call.
 */
LATT_TOOL_EXPORT int latt_tool_init(struct latt_tool *tool);

/**
 * Defined by the tool if it wants: runs once on the control thread, after the last callback has
 * returned, at detach or exit(). It must undo what the tool set up: threads, timers, signal
 * handlers, descriptors.
 */
LATT_TOOL_EXPORT void latt_tool_fini(struct latt_tool *tool);

enum {
	/** It keeps all state in `data`, so several clients may run it at once. */
	LATT_TOOL_MULTIPLE = 1 << 0,
	/** It also gets events about lateattach's own thread and libraries, marked `ours`. */
	LATT_TOOL_SEES_OURS = 1 << 1,
	/**
	 * Once initialised, it joins the global scope, where dlsym() and later libraries find it.
	 * That is for good, so what it exports must still work after latt_tool_fini().
	 */
	LATT_TOOL_GLOBAL = 1 << 2,
	/** With LATT_TOOL_GLOBAL: the program's unresolved weak references are bound to it too. */
	LATT_TOOL_BINDS_WEAK = 1 << 3,
	/**
	 * With LATT_TOOL_BINDS_WEAK: they are NULL again before latt_tool_fini(). Set this only if
	 * the program tests and uses one copy of each pointer; `if (f) f();` reads it twice.
	 */
	LATT_TOOL_UNBINDS_WEAK = 1 << 4,
};

/**
 * Defined by the tool if it wants. It grows at its end.
 *
 * Tools are initialised, get their replay and each event, and wrap a function in one order, and
 * finish in the reverse. `before` and `after` come first, then `priority`, then who came first.
 * Each list is NULL or words with commas between them. A tool that is not there is ignored.
 */
struct latt_tool_info {
	size_t size;	    /**< sizeof(struct latt_tool_info) */
	uint64_t flags;	    /**< LATT_TOOL_* bits; unknown ones are refused. */
	int64_t priority;   /**< Higher runs earlier. */
	const char *before; /**< The tools that it must run before, as `inspect` names them. */
	const char *after;  /**< Those that it must run after. */
	const char *claims; /**< What it cannot share, as "SIGPROF": no two tools claim one word. */
};
LATT_TOOL_EXPORT extern const struct latt_tool_info latt_tool_info;

/**
 * Calls `callback` exactly once for each event of `kind`. For a birth that includes, with
 * `replayed` set, every object that is alive already; LATT_EVENT_REPLAY_END follows those.
 * Subscriptions made in latt_tool_init() share one replay, and each later one gets its own.
 *
 * A replay, and what happens while it lasts, comes on the control thread. After that, callbacks
 * run on the thread that caused the event, and so on several threads at once. Those for namespaces,
 * libraries and TLS modules run inside the loader: they must not load or unload (use latt_defer()),
 * call into the new library, or wait for a thread that may need the loader.
 *
 * Not async-signal-safe. Fails with -EINVAL for a kind that tools do not get, and with -ENOSPC
 * past 64 subscriptions.
 */
static inline int latt_subscribe(struct latt_tool *tool, enum latt_event_kind kind,
				 latt_callback *callback, void *context)
{
	return tool->api->subscribe(tool, kind, callback, context);
}

/**
 * The group of a kind, such as "thread" or "gpu"; or "" if it is in none. NULL if the process's
 * agent does not know the kind: it knows all from 1 to the first such. Async-signal-safe.
 */
static inline const char *latt_event_group(struct latt_tool *tool, enum latt_event_kind kind)
{
	return tool->api->event_group(kind);
}

/**
 * Calls `callback` exactly once on each thread of the program, with its LATT_EVENT_THREAD_START:
 * on a new one before its start routine, and with `replayed` set on each that is there already.
 * Those are interrupted where they are outside libc, the loader and the allocator, perhaps before
 * the replay has ended. The callback may use those, but must not sleep, call the program, or wait
 * for another thread. Signals are blocked meanwhile, and a change to the mask does not last.
 *
 * A thread that is not reached within the client's timeout is a LATT_EVENT_THREAD_MISSED instead.
 * Call this once, in latt_tool_init(); else it fails with -EINVAL.
 */
static inline int latt_on_each_thread(struct latt_tool *tool, latt_callback *callback,
				      void *context)
{
	return LATT_TOOL_CALL(tool, on_each_thread, callback, context);
}

/**
 * Has `function` run soon on the control thread, where it may call anything, and in any case before
 * latt_tool_fini(). Not async-signal-safe.
 */
static inline int latt_defer(struct latt_tool *tool, latt_deferred *function, void *context)
{
	return tool->api->defer(tool, function, context);
}

/**
 * Has `function` run on the control thread, with that pause before each run, until the tool
 * finishes. The pause is from 1 to INT32_MAX. A tool has one such function: a later call replaces
 * it, and NULL ends it. Only on the control thread: elsewhere -EPERM.
 */
static inline int latt_every(struct latt_tool *tool, int64_t interval_ms, latt_deferred *function,
			     void *context)
{
	return LATT_TOOL_CALL(tool, every, interval_ms, function, context);
}

/**
 * Where start-up stands: an enum latt_phase. Under `run`, latt_tool_init() and the replay come in
 * LATT_PHASE_LOADING. Not async-signal-safe.
 */
static inline int latt_current_phase(struct latt_tool *tool)
{
	return LATT_TOOL_HAS(tool, phase) ? tool->api->phase(tool) : -ENOSYS;
}

/**
 * The value of an option from `--tool NAME:key=value,...`; "" for a bare key, NULL if not given. It
 * is valid until the tool finishes. Ask for each option in latt_tool_init(): one that the user gave
 * and the tool did not ask for is refused as unknown.
 */
static inline const char *latt_option(struct latt_tool *tool, const char *key)
{
	return tool->api->option(tool, key);
}

/**
 * Sends the client a copy of a record of the tool's own, with up to LATT_MAX_FIELDS fields.
 * Async-signal-safe. The record is dropped and counted if it is over 64 KiB (-EMSGSIZE), or if the
 * client is behind (-ENOBUFS); under `--exact` the call first waits up to a second for room.
 */
static inline int latt_emit(struct latt_tool *tool, const char *name,
			    const struct latt_field *fields, size_t field_count)
{
	return tool->api->emit(tool, name, fields, field_count);
}

/**
 * As latt_emit(), for passing on an event just as a callback got it, or a LATT_EVENT_CALL of the
 * tool's making. The agent itself sends LATT_EVENT_REPLAY_END and LATT_EVENT_LOST: -EINVAL.
 */
static inline int latt_forward(struct latt_tool *tool, const struct latt_event *event)
{
	return tool->api->forward(tool, event);
}

/** As latt_emit(), for a line of text, cut at 1,023 bytes. As signal-safe as vsnprintf(). */
__attribute__((format(printf, 2, 3))) static inline int latt_log(struct latt_tool *tool,
								 const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int result = tool->api->vlog(tool, format, arguments);
	va_end(arguments);
	return result;
}

/**
 * latt_demangle(), with no library to link: returns `buffer`, or else `symbol` as it is.
 * Async-signal-safe, and safe inside an allocator. It works after the tool has finished too.
 */
static inline const char *latt_tool_demangle(struct latt_tool *tool, const char *symbol,
					     char *buffer, size_t size, unsigned flags)
{
	if (!LATT_TOOL_HAS(tool, demangle))
		return symbol; /* The process holds an older agent. */
	return tool->api->demangle(symbol, buffer, size, flags);
}

#ifdef __cplusplus
}
#endif

#include <lateattach/tool_gpu.h>
#include <lateattach/tool_loader.h>
#include <lateattach/tool_probe.h>
#include <lateattach/tool_runtime.h>
#include <lateattach/tool_stack.h>
#include <lateattach/tool_wrap.h>

#endif
