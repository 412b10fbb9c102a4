// What the adapters share in timing kernels: another clock, and running one kernel at a time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What to add to a time of that clock's for one on CLOCK_MONOTONIC.
int64_t gpu_clock_offset_ns(int64_t (*read_ns)(void));

// Whether some tool has asked for LATT_GPU_SERIALISE.
bool gpu_is_serialising(void);
// For a thread that has waited for a kernel since then. It sleeps a little, or returns false if the
// thread is to go on.
bool gpu_waits_on(int64_t since_ns);
