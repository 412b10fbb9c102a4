/** @file
 * Runtimes, for tools. <lateattach/tool.h> includes this.
 *
 * A runtime's name is "hsa", "hip", "roctx", "opencl", "cuda", "openmp", "mpi" or "perfstubs"; or,
 * with a dot in it, that of one which announces itself. Any other gives -EINVAL. None of these
 * calls is async-signal-safe.
 *
 * Subscribing to LATT_EVENT_OPENMP_*, LATT_EVENT_MPI_CALL or LATT_EVENT_PERFSTUBS_* has that
 * runtime's calls hooked, now or when it comes. Like latt_hook(), that takes the loader's lock, and
 * the callbacks must not reach a cancellation point. Those events have no replay: a tool gets what
 * begins after its start.
 */
#ifndef LATEATTACH_TOOL_RUNTIME_H
#define LATEATTACH_TOOL_RUNTIME_H

#include <lateattach/tool.h>

/** Returns an enum latt_runtime_state: of several copies, the highest. */
static inline int latt_runtime_state(struct latt_tool *tool, const char *name)
{
	return LATT_TOOL_CALL(tool, runtime_state, name);
}

/**
 * Has `function` run once, on the control thread, when the runtime is there (LATT_RUNTIME_LOADED)
 * or initialised (LATT_RUNTIME_INITIALISED). A tool that does nothing else in latt_tool_init()
 * thus starts only then. If that is so already, latt_tool_init() has it run within this call.
 *
 * The program's call that initialises the runtime waits for it, for up to a second. Nothing waits
 * for LATT_RUNTIME_LOADED. Fails with -ENOSPC when a tool has 16 of these waiting.
 */
static inline int latt_runtime_when(struct latt_tool *tool, const char *name,
				    enum latt_runtime_state state, latt_deferred *function,
				    void *context)
{
	return LATT_TOOL_CALL(tool, runtime_when, name, state, function, context);
}

/**
 * As latt_runtime_when(), for loading a further component: a library that is written as a tool is,
 * and that may link against the runtime. Its latt_tool_init() gets this tool's handle, and its
 * latt_tool_fini() runs before this tool's. If it fails, the client is told and the tool runs on.
 *
 * `path` is as the process sees it, and must stay valid. One that is not absolute begins in the
 * directory of the tool's own library.
 */
static inline int latt_runtime_load(struct latt_tool *tool, const char *name,
				    enum latt_runtime_state state, const char *path)
{
	return LATT_TOOL_CALL(tool, runtime_load, name, state, path);
}

/**
 * Initialises the runtime now, on this thread, unless it is already. It stays so, and loaded, after
 * the tool has finished. Not from a callback that runs inside the loader.
 *
 * Fails with -ENOENT if it is not loaded, -ENOTSUP where only the program may do that, as for MPI,
 * -EBUSY if another thread keeps the loader's lock, and -ENODEV if the runtime itself fails.
 */
static inline int latt_runtime_initialise(struct latt_tool *tool, const char *name)
{
	return LATT_TOOL_CALL(tool, runtime_initialise, name);
}

#endif
