// Does nothing until the process has started OpenMP, and from then on reports its workers.
#include <lateattach/tool.h>
#include <string.h>

static void on_thread(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	if (event->thread.role && strcmp(event->thread.role, "openmp") == 0)
		latt_log(tool, "worker %ld", (long)event->thread.tid);
}

static void start(struct latt_tool *tool, void *context)
{
	latt_subscribe(tool, LATT_EVENT_THREAD_START, on_thread, NULL);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_runtime_when(tool, "openmp", LATT_RUNTIME_INITIALISED, start, NULL);
}
