/** @file
 * Profiles: by sampling from outside, or by a bundled tool that counts.
 */
#ifndef LATEATTACH_PROFILE_H
#define LATEATTACH_PROFILE_H

#include <lateattach/attach.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum {
	LATT_PROFILE_WALL = 1 << 16, /**< Elapsed time, so blocked threads count too. */
};

struct latt_profile_opts {
	size_t size;
	uint32_t flags; /**< LATT_PROFILE_WALL */
	uint32_t
		frequency; /**< Samples a second of each thread, up to 10,000. The default is 99. */
	/** "perf" or "ptrace". The default is the first that works. */
	const char *route;
};

/**
 * Samples the stacks of the process, and of the threads and children that it starts from now on.
 * Nothing is loaded into it, and it gets no signal. The events are pieces, to be added up. By
 * ptrace, a thread of the library's stops each running thread for a moment.
 */
struct latt_error *latt_profile(struct latt_process *process, const struct latt_profile_opts *opts,
				struct latt_attachment **ret);

enum {
	/** One snapshot of a `heap` that is there already, ranked by growth; then it ends. */
	LATT_TALLY_SNAPSHOT = 1 << 16,
};

struct latt_tally_opts {
	size_t size;
	/** LATT_TALLY_SNAPSHOT, LATT_KEEP, LATT_FOLLOW and LATT_ASSUME_SECCOMP_OK. */
	uint32_t flags;
	uint32_t timeout_ms;
	const char *tool; /**< "heap", "io", "locks" or "functions" */
	/** On its memory in the process. The default is 256 MiB, or less if a cgroup is tight. */
	uint64_t limit_bytes;
	uint64_t sample_bytes; /**< For "heap": count about one block in so many bytes. */
	uint64_t every_ms;     /**< For "heap": take a snapshot that often. */
	const char *functions; /**< For "functions": a pattern, as "MPI_*,read". */
	/** Likewise: "wrappers", which is the default, "entries", "instrumentation" or "uprobes".
	 */
	const char *route;
};

/**
 * Starts a bundled tool that counts by stack, or joins the one that is there. The events are as
 * from latt_profile(), with snapshots among them. `opts` must name the tool.
 */
struct latt_error *latt_tally(struct latt_process *process, const struct latt_tally_opts *opts,
			      struct latt_attachment **ret);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
