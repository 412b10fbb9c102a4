// What every user of the kernel's perf events needs.
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PERF_READ_LOST (1U << 4) // PERF_FORMAT_LOST, from Linux 6.0.
#define PERF_ANY_CPU (-1)

// Returns a descriptor, or -1 with errno set. A `tid` of 0 is the calling thread.
int perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu);

// `position` counts as data_head and data_tail do. `size` is at most the ring's.
void perf_ring_copy(const struct perf_event_mmap_page *page, uint64_t position, size_t size,
		    void *ret);
