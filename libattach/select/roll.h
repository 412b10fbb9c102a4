// The machine's processes at one moment, and what has been read of each.
#pragma once

#include "libattach/base/error.h"
#include "libattach/base/proc_entry.h"
#include "libattach/select/origin.h"

struct resident {
	struct latt_selected visible;
	struct origin origin;
	struct proc_entry entry; // Closed, with all that is asked of it read.
	struct resident *parent; // NULL if it is not on the roll.
	enum job_part part;
	bool is_ours, is_chosen;

	// From its memory, once roll_read() has been there.
	bool was_read;
	bool hangs;
	const char *called, *script; // By its arguments, with no directories; or NULL.
	bool has_mpi;
	bool task_has_mpi; // For ranks.c.
};

struct roll {
	struct pool pool;
	size_t count;
	struct resident *residents; // By id.
	const char *host;
	uint32_t timeout_ms;
};

// Lists those of `pids` or, if it is NULL, all. This reads no process's memory.
struct latt_error *roll_init(struct roll *roll, const pid_t *pids, size_t count,
			     uint32_t timeout_ms);
void roll_deinit(struct roll *roll);

struct resident *roll_find(const struct roll *roll, pid_t pid);

// These two, in roll_read.c, work on the chosen. The first reads origins and arguments; the second
// takes snapshots.
struct latt_error *roll_read(struct roll *roll);
struct latt_error *roll_inspect(struct roll *roll);
