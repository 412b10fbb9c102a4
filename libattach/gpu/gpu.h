// A process's GPU state, by reading. Each part fills in its share of `gpu`, from the pool, and
// returns NULL or why that share lacks something.
#pragma once

#include "libattach/base/pool.h"
#include "libattach/core/runtime.h"
#include "libattach/process/process.h"

// From the topology of AMD's driver, as the process sees it.
const char *gpu_read_agents(const struct latt_process *process, struct pool *pool,
			    struct latt_gpu *gpu);
// From ROCr's list for debuggers, which is at `r_debug`.
const char *gpu_read_code_objects(struct latt_process *process, uint64_t r_debug, struct pool *pool,
				  struct latt_gpu *gpu);
const char *gpu_read_allocations(struct latt_process *process, const struct runtime_image *image,
				 struct pool *pool, struct latt_gpu *gpu);
// It comes after the agents and the code objects.
const char *gpu_read_queues(struct latt_process *process, struct pool *pool, struct latt_gpu *gpu);

// From the fdinfo of its DRM devices, for any vendor.
const char *gpu_read_usage(const struct latt_process *process, struct pool *pool,
			   struct latt_gpu *gpu);
