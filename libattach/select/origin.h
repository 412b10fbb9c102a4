// Where a process belongs: the job, rank, pod and container that its environment and cgroups name.
// All of that is the process's own word, or its launcher's.
#pragma once

#include <lateattach/select.h>

#include "libattach/base/pool.h"

#define MAX_JOB_NAMES 12

struct origin {
	struct latt_origin visible;
	// A job may run inside another, and each may go by several ids. The innermost is first.
	size_t name_count;
	struct job_name {
		const char *job, *step;
	} names[MAX_JOB_NAMES];
	// As the environment has it, even of a helper.
	int64_t rank;
	const char *rank_variable; // NULL if there is none.
};

// As in /proc/PID/environ, with a NUL after the last byte.
struct environment {
	char *bytes;
	size_t size;
};

bool environment_has_rank(const struct environment *environment);

// `cgroups` is as in /proc/PID/cgroup. `mpirun` is the nearest ancestor that is one, or 0.
void origin_read(struct origin *origin, const struct environment *environment, const char *cgroups,
		 pid_t mpirun, struct pool *pool);

// `id` is "JOB" or "JOB.STEP".
bool origin_is_in_job(const struct origin *origin, const char *id);

// What a program does in a job, going by its name.
enum job_part {
	PART_PROGRAM,
	PART_WRAPPER, // A shell or the like, which may stand between a launcher and a rank.
	PART_LAUNCHER,
	PART_MPIRUN,
};
enum job_part origin_part_of(const char *program);
