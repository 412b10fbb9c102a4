// A watcher's requests to its broker.
#pragma once

#include "bpf/registers.h"
#include "libattach/probes/programs.h"
#include "libattach/probes/sites.h"

bool broker_is_there(void);
NEVER_NULL struct latt_error *broker_gone_error(void);

// As programs_init(). Gives the `line` for the other calls, and the two maps that we may touch.
struct latt_error *broker_begin(enum loader_program likely, bool follows_children, int *line_ret,
				int *ring_ret, int *control_ret);
// Closes the line, and returns when the programs and probes have gone.
void broker_end(int line);

// As programs_use_table(). Fails with EAGAIN if the broker has gone.
int broker_use_table(int line, enum table_op op, pid_t pid, union table_value *value);

// As probes_make(). The broker chooses the sites, and we learn their distances.
struct latt_error *broker_arm(int line, pid_t pid, uint64_t r_brk, enum loader_program which,
			      struct sites *sites_ret, struct descriptors *ret);

// As task_iterator_init() and task_iterator_read(). The line is ended by broker_end().
struct latt_error *broker_begin_registers(int *line_ret);
int broker_read_registers(int line, pid_t tid, struct saved_registers *ret);
