// The least tool that traces a GPU's calls.
#include <lateattach/tool.h>

static uint64_t calls;

static void count(struct latt_tool *tool, const struct latt_event *event, void *unused)
{
	calls++;
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_subscribe(tool, LATT_EVENT_GPU_CALL, count, NULL);
}
