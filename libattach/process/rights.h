// Why the kernel will not let us at a process, and whether the process can run at all.
#pragma once

#include "libattach/process/process.h"

// Whether this thread has it in effect.
bool rights_have_capability(int capability);

// After EPERM or EACCES: says which rule it was, and the remedy.
NEVER_NULL struct latt_error *rights_explain(const struct latt_process *process);

// Fails if Yama keeps us from processes that we did not start, and that have not asked for us.
struct latt_error *rights_check_yama(void);

// Fails if someone else is tracing the thread.
struct latt_error *rights_check_untraced(const struct latt_process *process, pid_t tid);

// Fails if the process is stopped or frozen, and so could not answer us.
struct latt_error *rights_check_runnable(const struct latt_process *process);
NEVER_NULL struct latt_error *rights_stopped_error(const struct latt_process *process);
