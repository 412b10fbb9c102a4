// What the broker does for one watch or one look at stacks, and what it checks first.
#pragma once

#include "libattach/probes/programs.h"
#include "libattach/probes/sites.h"
#include "libattach/probes/task_iterator.h"

// The one process that a broker is for, and on whose behalf.
struct charge {
	pid_t pid;
	int pidfd;
	uint64_t capabilities;
};

struct warden {
	const struct charge *charge;
	bool follows_children;
	struct programs programs;
};

// As programs_init().
struct latt_error *warden_init(struct warden *warden, const struct charge *charge,
			       enum loader_program likely, bool follows_children);
void warden_deinit(struct warden *warden);

// As programs_use_table().
int warden_use_table(struct warden *warden, enum table_op op, pid_t pid, union table_value *value);

// As probes_make(). For uprobes it initialises `sites_ret`.
struct latt_error *warden_arm(struct warden *warden, pid_t pid, uint64_t r_brk,
			      enum loader_program which, struct sites *sites_ret,
			      struct descriptors *ret);

// As task_iterator_init() and task_iterator_read(), for the charge's threads alone.
struct latt_error *warden_init_iterator(const struct charge *charge,
					struct task_iterator *iterator);
int warden_read_registers(const struct charge *charge, const struct task_iterator *iterator,
			  pid_t tid, struct saved_registers *ret);
