// A tool that reports each dispatch and completion, publishes a counter for each kernel, and says
// when an id that had work retires. It takes the option `serialise`, and then checks that too.
#include <lateattach/tool.h>
#include <stdatomic.h>

#define WORKING 65536

static atomic_int running, overlaps;
static _Atomic int64_t working[WORKING];

static void before(struct latt_tool *tool, const struct latt_event *event, void *unused)
{
	overlaps += running++ > 0;
	working[event->gpu_kernel.correlation % WORKING] = event->gpu_kernel.correlation;
	latt_forward(tool, event);
}

static void after(struct latt_tool *tool, const struct latt_event *event, void *unused)
{
	latt_gpu_counter(tool, event->gpu_kernel.correlation, "packet", event->gpu_kernel.packet);
	latt_forward(tool, event);
	running--;
}

static void retired(struct latt_tool *tool, const struct latt_event *event, void *unused)
{
	if (working[event->gpu_retire.correlation % WORKING] == event->gpu_retire.correlation)
		latt_forward(tool, event);
}

int latt_tool_init(struct latt_tool *tool)
{
	running = overlaps = 0;
	return latt_subscribe(tool, LATT_EVENT_GPU_DISPATCH, before, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_GPU_KERNEL, after, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_GPU_RETIRE, retired, NULL) ||
	       latt_gpu_follow(tool, latt_option(tool, "serialise") ? LATT_GPU_SERIALISE : 0);
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_emit(tool, "overlaps", &(struct latt_field){ "count", LATT_FIELD_INT, { overlaps } },
		  1);
}
