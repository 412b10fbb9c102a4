/** @file
 * Following a process from the kernel.
 */
#ifndef LATEATTACH_WATCH_H
#define LATEATTACH_WATCH_H

#include <lateattach/attach.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum {
	LATT_WATCH_NAMESPACES = 1 << 0,
	LATT_WATCH_LIBRARIES = 1 << 1,
	LATT_WATCH_TLS = 1 << 2,
	LATT_WATCH_THREADS = 1 << 3,
	LATT_WATCH_PROCESSES = 1 << 4, /**< Forks. An exec or exit always comes. */
};

struct latt_watch_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_TREE */
	uint32_t timeout_ms; /**< For a program that is still starting. The default is 5,000. */
	uint64_t events;     /**< LATT_WATCH_* bits; the default is all. */
	/** "uprobe_multi", "uprobe", "breakpoint" or "snapshots". The default is the best that
	 * works. */
	const char *route;
};

/**
 * Replays the process's namespaces, libraries, TLS modules and threads, and then reports each
 * change, also after exec. Nothing is loaded into it, and it is not stopped. With no right to use
 * BPF it compares snapshots, and each replay's end says what those can miss.
 */
struct latt_error *latt_watch(struct latt_process *process, const struct latt_watch_opts *opts,
			      struct latt_attachment **ret);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
