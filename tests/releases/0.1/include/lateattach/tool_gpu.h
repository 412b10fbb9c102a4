/** @file
 * GPUs, for tools. <lateattach/tool.h> includes this.
 *
 * Subscribing to any LATT_EVENT_GPU_* has every GPU runtime followed, now or when it comes. Agents,
 * queues, code objects and allocations are replayed. Calls, dispatches and ranges are live only.
 *
 * LATT_EVENT_GPU_DISPATCH is the callback before a kernel, and LATT_EVENT_GPU_KERNEL the one after
 * it. The second runs on whichever thread finds that the kernel has ended. No GPU callback may
 * reach a cancellation point or wait for the GPU, and the calls that it makes are not traced.
 */
#ifndef LATEATTACH_TOOL_GPU_H
#define LATEATTACH_TOOL_GPU_H

#include <lateattach/tool.h>

enum {
	/** Time the kernels of queues that are older than we are, which changes how those run. */
	LATT_GPU_OLD_QUEUES = 1 << 0,
	/** Run one kernel at a time, between its two callbacks. It includes LATT_GPU_OLD_QUEUES. */
	LATT_GPU_SERIALISE = 1 << 1,
	/** Publish LATT_EVENT_GPU_STACK for each call that launches a kernel or a copy. */
	LATT_GPU_STACKS = 1 << 2,
};

/**
 * Asks for the LATT_GPU_* `flags` while this tool runs, and follows the runtimes at once. Only from
 * latt_tool_init() or latt_defer(): elsewhere -EINVAL.
 *
 * The flags hold even if it fails with -ENODEV, as the process has no GPU runtime; -ENOTSUP, as
 * none can be followed; or -EBUSY, as another thread keeps a lock that it needs. The reason for
 * each refusal goes to latt_log().
 */
static inline int latt_gpu_follow(struct latt_tool *tool, unsigned flags)
{
	return LATT_TOOL_CALL(tool, gpu_follow, flags);
}

/** The name of each GPU runtime that can be followed, from 0; then NULL. Async-signal-safe. */
static inline const char *latt_gpu_runtime(struct latt_tool *tool, size_t index)
{
	return tool->api->gpu_runtime(index);
}

/**
 * Gives every tool that has subscribed a LATT_EVENT_GPU_COUNTER, on this thread. Call it before the
 * correlation id retires. Not async-signal-safe.
 */
static inline int latt_gpu_counter(struct latt_tool *tool, int64_t correlation, const char *name,
				   int64_t value)
{
	return LATT_TOOL_CALL(tool, gpu_counter, correlation, name, value);
}

enum {
	LATT_API_HSA = 1 << 0,
	LATT_API_HIP = 1 << 1,
	LATT_API_ROCTX = 1 << 2,
};

/** It does not grow. */
struct latt_api_function {
	const char *name;
	void **entry; /**< In `tables`, if the runtime has it in one. */
};

/** The tool's own copy of a runtime's tables. It stays valid, and grows at its end. */
struct latt_api_tables {
	unsigned type;	     /**< One LATT_API_*. */
	const char *version; /**< NULL if it is unknown. */
	uint64_t instance;   /**< From 0; greater each time that the runtime starts again. */
	/**
	 * In the runtime's own layout. For HSA, its HsaApiTable. For HIP 6 and later, its
	 * HipDispatchTable and HipCompilerDispatchTable. Older HIP and ROCTx have none.
	 */
	size_t table_count;
	void *const *tables;
	size_t function_count;
	const struct latt_api_function *functions; /**< All that it exports. */
};

/**
 * Has `callback` run on the control thread for each runtime in `mask`: for HSA whenever it has
 * started, and for the others once they are loaded. If that is so already, latt_tool_init() has it
 * run within this call. The program's hsa_init() waits for it, for up to a second.
 *
 * To wrap a function, the callback keeps what its entry holds, to call later, and stores a wrapper
 * there. Those go in as it returns, in the tools' order, and leave when the tool finishes. As with
 * latt_wrap(), a thread may still enter one after that. Fails with -EEXIST the second time.
 */
static inline int latt_api_tables(struct latt_tool *tool, unsigned mask,
				  latt_tables_callback *callback, void *context)
{
	return LATT_TOOL_CALL(tool, api_tables, mask, callback, context);
}

/** NULL if the runtime has no such function. */
static inline void **latt_api_entry(const struct latt_api_tables *tables, const char *function)
{
	for (size_t i = 0; i < tables->function_count; i++)
		if (__builtin_strcmp(tables->functions[i].name, function) == 0)
			return tables->functions[i].entry;
	return NULL;
}

#endif
