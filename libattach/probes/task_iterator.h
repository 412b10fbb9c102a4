// A thread's registers from a BPF task iterator, with no stop.
#pragma once

#include "bpf/registers.h"
#include "libattach/base/error.h"

struct task_iterator {
	struct bpf_object *object;
	int program, guard;
};

// An error names the right or feature that is missing. It must be deinitialised even so.
struct latt_error *task_iterator_init(struct task_iterator *iterator);
// Zeros may be deinitialised.
void task_iterator_deinit(struct task_iterator *iterator);

// Returns 0 or an errno value. With a `grant`, a thread that is not as granted counts as gone.
int task_iterator_read(const struct task_iterator *iterator, pid_t tid,
		       const struct watch_grant *grant, struct saved_registers *ret);
