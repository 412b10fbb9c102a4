// A stand-in for AMD's kernel driver, on which the real ROCr and HIP run without a GPU. It is
// preloaded into a test program. tests/support/gpu.py supplies the driver's files in /sys.
#pragma once

#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define GPU_ID 4711
#define DOORBELL_OFFSET (UINT64_C(1) << 40) // Where /dev/kfd has its page of doorbells.

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// As on the real device, neither its rate nor its start is that of a clock of the host.
static inline uint64_t gpu_ticks(void)
{
	return clock_ns(CLOCK_BOOTTIME) / 10 + 123456789;
}

// Each returns 0 or an errno.
int event_create(struct kfd_ioctl_create_event_args *args);
int event_destroy(uint32_t id);
int event_set(uint32_t id, bool value);
int event_wait(struct kfd_ioctl_wait_events_args *args);

int queue_create(struct kfd_ioctl_create_queue_args *args);
int queue_destroy(uint32_t id);
int queue_remap(uint32_t id);
int queue_set_mask(const struct kfd_ioctl_set_cu_mask_args *args);
// For the program to ask: how many queues have been given this mask of compute units.
int queues_with_mask(uint32_t mask);
void queue_doorbells_at(void *page);
