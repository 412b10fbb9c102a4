// Real-time threads. Ours inherits its policy and its CPUs from the one that starts it.
#pragma once

#include "libattach/process/process.h"

// Whether ordinary threads, and those of its own priority, must wait while it runs.
bool scheduling_is_real_time(pid_t tid);

// Fails if its policy lets the thread start no other.
struct latt_error *scheduling_check_can_start(const struct latt_process *process, pid_t tid);

// Fails if our thread is a real-time one that wants a CPU and gets none. This takes a while.
struct latt_error *scheduling_check_fed(const struct latt_process *process, pid_t our_tid);
