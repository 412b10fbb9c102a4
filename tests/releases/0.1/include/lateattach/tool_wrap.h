/** @file
 * Wrapping the calls that go from one library to another. Include <lateattach/tool.h>.
 *
 * `functions` and `libraries` are patterns: words with commas between them, in which `*` stands
 * for any text and `?` for one byte. A function may be followed by a version, as in
 * "memcpy@GLIBC_2.14". A library is the caller, by its file's name, or by its path if the word has
 * a slash; NULL is every library but the tools.
 *
 * Wrappers and hooks also apply to libraries that are loaded later, and to what dlsym() returns.
 * Those of several tools run in the tools' order. They are removed when the tool finishes.
 *
 * The calls that add or remove them are not async-signal-safe. They take the loader's lock, and
 * fail with -EBUSY if another thread keeps it for two seconds.
 */
#ifndef LATEATTACH_TOOL_WRAP_H
#define LATEATTACH_TOOL_WRAP_H

#include <lateattach/tool.h>

enum {
	/** Do not tell the user if the pattern matches nothing yet. */
	LATT_WRAP_OPTIONAL = 1 << 0,
	/**
	 * For latt_hook(): instead of the calls between libraries, take the entries of functions
	 * that were built with -fpatchable-function-entry=5 or more, whoever calls them.
	 * `libraries` then says where they are defined. The user is told the name of each that
	 * cannot be hooked.
	 */
	LATT_HOOK_ENTRIES = 1 << 1,
};

/**
 * Sends calls to `wrapper`, which has the function's own type and goes on by calling `*next`.
 * `next` must be the address of a static variable of that wrapper's own, and be read at each call.
 *
 * Nothing stands between the caller and the wrapper. So the wrapper keeps errno and guards against
 * re-entry itself, and a thread may still enter it after latt_unwrap() or latt_tool_fini(); `*next`
 * stays valid for that. Fails with -ENOTSUP for a function that looks at who called it or returns
 * twice, such as dlopen() or setjmp(), and with -EEXIST if `next` is in use.
 */
static inline int latt_wrap(struct latt_tool *tool, const char *functions, const char *libraries,
			    void *wrapper, void *next, unsigned flags)
{
	return LATT_TOOL_CALL(tool, wrap, functions, libraries, wrapper, next, flags);
}

/** One call of a function. It grows at its end. */
struct latt_call {
	const char *function;  /**< The symbol's name. It stays valid for good. */
	const void *caller;    /**< The return address. */
	uint64_t arguments[6]; /**< The first integers and pointers. A change has no effect. */
	uint64_t result;       /**< At leave, if it is an integer or a pointer. */
	/**
	 * At leave. If false, an exception, a longjmp() or the thread's end has left the call some
	 * time ago, or the function is one whose return cannot be followed.
	 */
	bool returned;
	int32_t tid;
	uint64_t data;	      /**< The tool's own, from enter to leave. 0 at first. */
	void **function_data; /**< The tool's own word for this function. NULL at first. */
};

/**
 * Calls `enter` before each call and `leave` after it, with no need for a prototype. Either may be
 * NULL. Each enter gets one leave while the hook is in. Arguments, results and errno are kept.
 *
 * Hooks run on the calling thread, perhaps in a signal handler or with the program's locks held,
 * and must not reach a cancellation point. Calls made while a hook runs, and the control thread's,
 * get no hook. The last hook has returned before latt_tool_fini() runs.
 */
static inline int latt_hook(struct latt_tool *tool, const char *functions, const char *libraries,
			    latt_call_hook *enter, latt_call_hook *leave, void *context,
			    unsigned flags)
{
	return LATT_TOOL_CALL(tool, hook, functions, libraries, enter, leave, context, flags);
}

/** Removes the tool's wrappers and hooks that were given just this text; -ENOENT if none was. */
static inline int latt_unwrap(struct latt_tool *tool, const char *functions)
{
	return LATT_TOOL_CALL(tool, unwrap, functions);
}

/** Groups of operations. */
enum {
	LATT_OPERATIONS_ALLOCATOR = 1 << 0, /**< malloc() and its kin, C++ new and delete, mmap() */
	LATT_OPERATIONS_PTHREAD = 1 << 1,   /**< Locks, conditions, barriers, semaphores, joins */
	LATT_OPERATIONS_FILE = 1 << 2,	    /**< Descriptors; not stdio, which is inside libc */
};

/** Each names the members that it sets. New kinds are appended. */
enum latt_operation_kind {
	LATT_OPERATION_ALLOCATE = 1, /**< size; then `object` */
	LATT_OPERATION_REALLOCATE,   /**< old_object, size; then `object` */
	LATT_OPERATION_FREE,	     /**< object */
	LATT_OPERATION_MAP,	     /**< size, fd; then `object` */
	LATT_OPERATION_UNMAP,	     /**< object, size */
	LATT_OPERATION_LOCK,	     /**< object: a mutex, a read-write lock or a spin lock */
	LATT_OPERATION_TRY_LOCK,     /**< object */
	LATT_OPERATION_UNLOCK,	     /**< object */
	LATT_OPERATION_WAIT,	     /**< object: a condition, a barrier or a semaphore */
	LATT_OPERATION_SIGNAL,	     /**< object */
	LATT_OPERATION_JOIN,	     /**< object: the pthread_t */
	LATT_OPERATION_OPEN,	     /**< path; then `fd` */
	LATT_OPERATION_CLOSE,	     /**< fd */
	LATT_OPERATION_READ,	     /**< fd; then `size`, the bytes that were moved */
	LATT_OPERATION_WRITE,	     /**< likewise */
	LATT_OPERATION_SYNC,	     /**< fd */
};

/** A call, in terms that its whole family shares. It grows at its end. */
struct latt_operation {
	struct latt_call *call;
	enum latt_operation_kind kind;
	int fd; /**< -1 if it has none. */
	const void *object, *old_object;
	uint64_t size;
	const char *path; /**< As the program gave it, and so perhaps not readable. */
	bool failed;	  /**< Afterwards. The members after "then" are set only if it is false. */
};

/**
 * As latt_hook(), for the functions of the LATT_OPERATIONS_* groups, with their arguments and
 * results decoded. A family's members may call each other, as `new` calls malloc(). The hooks stay
 * until the tool finishes, and `call->function_data` is not the tool's to change. Fails with
 * -EEXIST if the tool has hooks for one of the groups already.
 */
static inline int latt_on_operations(struct latt_tool *tool, unsigned groups,
				     latt_operation_hook *before, latt_operation_hook *after,
				     void *context)
{
	return LATT_TOOL_CALL(tool, on_operations, groups, before, after, context);
}

/**
 * CLOCK_MONOTONIC, whatever the program has put in place of libc's clock. In a hook that runs often
 * it mostly goes by the CPU's counter, and may be off by a fraction of a microsecond.
 * Async-signal-safe.
 */
static inline int64_t latt_now_ns(struct latt_tool *tool)
{
	return tool->api->now_ns();
}

#define LATT_THREAD_DATA_SIZE 64

/**
 * The calling thread's LATT_THREAD_DATA_SIZE bytes for this run of the tool: zeros at first, and
 * aligned for any type. They use no pthread key, TLS or malloc(). Async-signal-safe. NULL once the
 * tool has finished, or if there is no memory.
 */
static inline void *latt_thread_data(struct latt_tool *tool)
{
	return LATT_TOOL_HAS(tool, thread_data) ? tool->api->thread_data(tool) : NULL;
}

#endif
