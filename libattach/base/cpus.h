// Which CPUs there are, and on which a thread may run.
#pragma once

#include <sys/types.h>

#include "proto/ranges.h"

// Adds those that the thread may run on, or none if it has gone. A `tid` of 0 is the caller.
void cpus_add_allowed(struct ranges *cpus, pid_t tid);
// Those on which its threads may be found. perf_event_open() cannot tell: it takes any CPU that
// might ever be plugged in, and a hypervisor may claim hundreds.
struct ranges cpus_all(pid_t pid);
// Those that share a core with this one, itself among them.
struct ranges cpus_of_core(uint32_t cpu);
