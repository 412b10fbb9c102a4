/** @file
 * Asking the loader, and changing its answers. Include <lateattach/tool.h>.
 *
 * None of these calls is async-signal-safe. They take the loader's lock, and fail with -EBUSY if
 * another thread keeps it for two seconds. Patterns are as in <lateattach/tool_wrap.h>. What a tool
 * has changed is undone when it finishes.
 */
#ifndef LATEATTACH_TOOL_LOADER_H
#define LATEATTACH_TOOL_LOADER_H

#include <lateattach/tool.h>

enum latt_library_state {
	LATT_LIBRARY_MAPPED = 1,   /**< Nothing in it may be used yet. */
	LATT_LIBRARY_RELOCATED,	   /**< Its constructors have not begun. */
	LATT_LIBRARY_INITIALISING, /**< They are running. */
	LATT_LIBRARY_INITIALISED,
	LATT_LIBRARY_FINISHING, /**< Its destructors have begun; known only if a tool subscribes. */
};

/** Set `size` before the call. It grows at its end. */
struct latt_library_info {
	size_t size;
	uint64_t id; /**< As in its events. */
	uint64_t bias;
	int64_t namespace_id;
	int64_t state;	 /**< An enum latt_library_state. */
	char path[4096]; /**< Absolute, also for the program and after a relative dlopen(). */
};

/**
 * Describes the first library that matches `libraries`; or, if that is NULL, the one that holds
 * `address`. Fails with -ENOENT. It does not enter libdl, allocate or make a pthread key.
 */
static inline int latt_find_library(struct latt_tool *tool, const char *libraries,
				    const void *address, struct latt_library_info *ret)
{
	return LATT_TOOL_CALL(tool, find_library, libraries, address, ret);
}

/**
 * Stores the address of `symbol`, or of "symbol@VERSION", in the first relocated library that
 * matches and defines it: the real one, never a wrapper. `ret` is the address of a pointer. Fails
 * with -ENOENT, also for TLS. It does not enter libdl, allocate or make a pthread key.
 */
static inline int latt_find_symbol(struct latt_tool *tool, const char *symbol,
				   const char *libraries, void *ret)
{
	return LATT_TOOL_CALL(tool, find_symbol, symbol, libraries, ret);
}

/**
 * Whether the tool runs on through exit(), and so sees each library's destructors there too, or
 * finishes before them, as is usual. If it stays, its own library's destructors, and those of what
 * it uses, come before its last callbacks and latt_tool_fini().
 */
static inline int latt_stay_for_destructors(struct latt_tool *tool, bool stays)
{
	return LATT_TOOL_CALL(tool, stay_for_destructors, stays);
}

enum latt_binding_kind {
	LATT_BINDING_CALL = 1, /**< A slot of the PLT. */
	LATT_BINDING_ADDRESS,  /**< A function's or a variable's address, in the GOT or in data. */
	LATT_BINDING_DLSYM,    /**< What dlsym() or dlvsym() is about to return. */
	LATT_BINDING_COPY, /**< A variable that is copied into the program. It takes no answer. */
	LATT_BINDING_TLS,  /**< A thread-local variable. It has no address, and takes no answer. */
};

/** One reference to a symbol. It grows at its end. */
struct latt_binding_info {
	enum latt_binding_kind kind;
	bool replayed; /**< The library was there before latt_on_binding(). */
	bool lazy;     /**< The loader would bind it only at the first call. */
	const char *symbol;
	const char *version; /**< Or NULL. */
	const char *from;    /**< The path of the library that refers to it. */
	const char *to;	     /**< Of the one that defines it; NULL if none does. */
	void *address;	     /**< As the loader, or a tool earlier in order, has bound it. */
};

/**
 * Calls `hook` for each binding: before this returns for the libraries that are there, and for
 * later ones between their relocation and their constructors. It returns `binding->address`, or
 * another address to bind instead. It runs with the loader's lock, so it must not load or unload.
 * A tool has one such hook: a second fails with -EEXIST.
 */
static inline int latt_on_binding(struct latt_tool *tool, latt_binding_hook *hook, void *context)
{
	return LATT_TOOL_CALL(tool, on_binding, hook, context);
}

/**
 * Binds `symbol` to `address` in the libraries that match now. If `old_ret` is not NULL, it is the
 * address of a pointer, which gets the old address first. Fails with -ENOENT if none refers to it.
 */
static inline int latt_rebind(struct latt_tool *tool, const char *symbol, const char *libraries,
			      void *address, void *old_ret)
{
	return LATT_TOOL_CALL(tool, rebind, symbol, libraries, address, old_ret);
}

enum {
	/**
	 * Also where a library loaded later depends on `from`. The loader offers no hook for that,
	 * so `to` is loaded now: -ENOENT if it cannot be. Only on the control thread: elsewhere
	 * -EPERM.
	 */
	LATT_REDIRECT_DEPENDENCIES = 1 << 0,
};

/**
 * Has dlopen() and dlmopen() open `to` when they are asked for `from`. A `from` with no slash also
 * stands for every path that ends in it, and one that ends in a slash for everything below that
 * directory. `to` is searched for by the caller's own rules. Redirections apply in the tools'
 * order.
 */
static inline int latt_redirect(struct latt_tool *tool, const char *from, const char *to,
				unsigned flags)
{
	return LATT_TOOL_CALL(tool, redirect, from, to, flags);
}

#endif
