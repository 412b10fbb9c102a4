/** @file
 * Choosing processes, and telling where each belongs.
 */
#ifndef LATEATTACH_SELECT_H
#define LATEATTACH_SELECT_H

#include <lateattach/inspect.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/** What a process's environment and cgroups say of it. What is unknown is NULL or LATT_UNKNOWN. */
struct latt_origin {
	const char *host;
	const char *job; /**< The scheduler's id; without one, "mpirun:" and that program's pid. */
	const char *step;
	int64_t rank;	 /**< A launcher or a shell has none. */
	int64_t size;	 /**< How many ranks were started together. */
	const char *pod; /**< Its UID. */
	const char *container;
};

struct latt_selected {
	pid_t pid, parent;
	/** As latt_process_birth() will give it, unless the id has gone to another process. */
	int64_t birth;
	const char *name;
	int64_t uid;
	const struct latt_origin *origin;
	bool descendant; /**< Only LATT_TREE has brought it in. */

	/** With LATT_SELECT_INSPECT, one of these is set: its runtimes and tools, or why not. */
	const struct latt_snapshot *snapshot;
	const char *failure;
};

struct latt_selection {
	size_t process_count;
	const struct latt_selected *const *processes; /**< By job, step, rank and pid. */
};

enum {
	LATT_SELECT_INSPECT = 1 << 16,
};

/** A process must meet all that is set. */
struct latt_select_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_TREE, LATT_SELECT_INSPECT */
	uint32_t timeout_ms; /**< For a process whose memory hangs. The default is 5,000. */
	size_t pid_count;
	const pid_t *pids;     /**< One that is not there is listed too, with no name. */
	const char *name;      /**< A part of its name, its program's or its script's; or a glob. */
	const char *cgroup;    /**< A path, a systemd unit or a pod's UID. */
	const char *container; /**< The start of its id. */
	/** "JOB" or "JOB.STEP". Without `name`: its ranks or, if it has none here, its programs. */
	const char *job;
	const char *ranks; /**< As "0-5,7". It narrows what LATT_TREE has added too. */
	const char *hosts; /**< As "login,node[01-04]". Nothing is chosen on any other. */
};

/**
 * Lists the processes of this machine that fit, which may be none. It finds the caller, a kernel
 * thread, a lateattach or a lateattachd only among `pids`. No process is stopped, and no code runs
 * in any.
 */
struct latt_error *latt_select(const struct latt_select_opts *opts, struct latt_selection **ret);
/** Accepts NULL. */
void latt_selection_destroy(struct latt_selection *selection);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
