// A process's threads, as /proc has them. Ids are the caller's unless they are called inner.
#pragma once

#include "libattach/base/task_stat.h"
#include "libattach/process/process.h"

#define TASK_STATUS_LIMIT (1 << 20) // The list of groups can be long.

// The way from a process's `task_directory` to one of a thread's files.
struct task_path {
	char text[48];
};

__attribute__((format(printf, 2, 3))) struct task_path task_path(pid_t tid, const char *format,
								 ...);

// Oldest first, so the main thread leads. Returns memory to be freed, or NULL if there are none.
pid_t *tasks_list(const struct latt_process *process, size_t *count_ret);

// Likewise, for the children of all its threads.
pid_t *tasks_list_children(const struct latt_process *process, size_t *count_ret);

bool task_exists(const struct latt_process *process, pid_t tid);

bool task_read_stat(const struct latt_process *process, pid_t tid, struct task_stat *ret);
// False once the thread is well into its exit.
bool task_has_memory(const struct latt_process *process, pid_t tid);
const char *task_state_name(char state);

// A number that changes whenever the thread gets to run. If it is the same twice, and the thread
// was seen off the CPU in between, then it has not run since that. 0 if there is no telling.
uint64_t task_run_mark(const struct latt_process *process, pid_t tid);
// Opening is most of the cost, so two marks may share a source: a descriptor to be closed, or -1.
int task_open_run_marks(const struct latt_process *process, pid_t tid);
uint64_t task_run_mark_from(const struct latt_process *process, pid_t tid, int source);

// The text of the thread's `status`, to be freed; or NULL.
char *task_read_status(const struct latt_process *process, pid_t tid);
char *task_read_own_status(void);
// One decimal field of it, or `otherwise`.
int64_t task_status_number(const struct latt_process *process, pid_t tid, const char *name,
			   int64_t otherwise);
// The last number in a field such as NSpid. `nested_ret` may be NULL.
pid_t task_innermost_id(const char *status, const char *name, bool *nested_ret);

// Translation across PID namespaces. Both return 0 if the thread has gone.
pid_t task_inner_tid(const struct latt_process *process, pid_t tid);
pid_t task_outer_tid(const struct latt_process *process, pid_t inner_tid);
// The child that has that id in one of its PID namespaces, or 0.
pid_t task_outer_child(const struct latt_process *process, pid_t inner);

// Whether that thread holds the pthread mutex at that address.
bool task_holds_mutex(const struct latt_process *process, pid_t tid, uint64_t address);
