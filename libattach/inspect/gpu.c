#include "libattach/gpu/gpu.h"

#include "libattach/core/runtime.h"
#include "libattach/inspect/inspection.h"
#include "proto/macros.h"
#include "proto/strings.h"

static void note(struct inspection *inspection, const char *gap)
{
	if (gap)
		inspection_note_gap(inspection, "gpu", "%s", gap);
}

// Returns whether the process has ROCr.
static bool read_runtime(struct inspection *inspection, struct latt_gpu *gpu)
{
	const struct loader *loader = &inspection->loader;
	bool found = false;
	FOR_EACH (library, loader->libraries, loader->count) {
		struct runtime_image image = { &loader->process->reader, &loader->layout,
					       library->path, library->entry };
		if (!library->path ||
		    !has_prefix(path_base_name(library->path), "libhsa-runtime64") ||
		    !runtime_image_read(&image))
			continue;
		if (!gpu->allocation_count && !gpu->lacks_allocations)
			note(inspection,
			     gpu_read_allocations(loader->process, &image, inspection->pool, gpu));
		found = true;
		note(inspection, gpu_read_code_objects(loader->process,
						       runtime_symbol(&image, "_amdgpu_r_debug"),
						       inspection->pool, gpu));
	}
	return found;
}

void inspect_gpu(struct inspection *inspection)
{
	struct latt_process *process = inspection->loader.process;
	struct pool *pool = inspection->pool;
	struct latt_gpu *gpu = POOL_ARRAY(pool, struct latt_gpu, 1);
	if (!gpu)
		return;
	inspection->snapshot->gpu = gpu;
	note(inspection, gpu_read_usage(process, pool, gpu));
	if (!read_runtime(inspection, gpu))
		return;
	note(inspection, gpu_read_agents(process, pool, gpu));
	note(inspection, gpu_read_queues(process, pool, gpu));
}
