// The adapter for ROCTx, with which a program names ranges of its work.
#include "agent/gpu/api.h"
#include "agent/gpu/gpu.h"
#include "agent/gpu/work.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// The library numbers its ranges in turn. One that outlives so many later ones gets no end.
#define MAX_OPEN_RANGES 4096

static struct open_range {
	_Atomic uint64_t handle; // Plus one.
	struct gpu_range range;
} open_ranges[MAX_OPEN_RANGES];

static int (*_Atomic next_push)(const char *), (*_Atomic next_pop)(void);
static uint64_t (*_Atomic next_start)(const char *);
static void (*_Atomic next_stop)(uint64_t), (*_Atomic next_mark)(const char *);

static int push(const char *name)
{
	gpu_range_push(name);
	return next_push(name);
}

static int pop(void)
{
	gpu_range_pop();
	return next_pop();
}

static uint64_t start_range(const char *name)
{
	uint64_t handle = next_start(name);
	struct open_range *open = &open_ranges[handle % MAX_OPEN_RANGES];
	open->handle = 0;
	open->range = gpu_range_begin(name);
	open->handle = handle + 1;
	return handle;
}

static void stop_range(uint64_t handle)
{
	struct open_range *open = &open_ranges[handle % MAX_OPEN_RANGES];
	struct gpu_range range = open->range;
	if (atomic_compare_exchange_strong(&open->handle, &(uint64_t){ handle + 1 }, 0))
		gpu_range_end(range);
	next_stop(handle);
}

static void mark(const char *name)
{
	gpu_mark(name);
	next_mark(name);
}

static const char *start(struct runtime *runtime)
{
	static const struct {
		const char *name;
		void *wrapper, *next;
	} wrappers[] = {
		{ "roctxRangePushA", push, &next_push },
		{ "roctxRangePop", pop, &next_pop },
		{ "roctxRangeStartA", start_range, &next_start },
		{ "roctxRangeStop", stop_range, &next_stop },
		{ "roctxMarkA", mark, &next_mark },
	};
	static const struct runtime *followed;
	if (followed && followed != runtime && followed->row == runtime->row && followed->followed)
		return "the process has another library of that name, which we follow";
	followed = runtime;
	const char *failure = gpu_api_open(runtime, &(struct gpu_api){ "roctx*", LATT_API_ROCTX });
	if (failure)
		return failure;
	FOR_EACH (each, wrappers, ARRAY_SIZE(wrappers)) {
		struct gpu_function *function = gpu_api_find(runtime->api, each->name);
		if (function)
			gpu_function_wrap(function, each->wrapper, each->next);
	}
	gpu_api_connect(runtime->api);
	return NULL;
}

static const struct gpu_adapter gpu = { .start = start };

static const struct runtime_adapter roctx = { .name = "roctx", .gpu = &gpu };
RUNTIME_ADAPTER(roctx);
