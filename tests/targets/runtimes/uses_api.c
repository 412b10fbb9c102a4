// A tool that waits for the runtime in announces.c, and calls through its table.
#include <lateattach/tool.h>

struct api {
	size_t size;
	int (*answer)(void);
};

static void on_runtime(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	if (event->runtime.api)
		latt_log(tool, "answer %d", ((const struct api *)event->runtime.api)->answer());
}

static void start(struct latt_tool *tool, void *context)
{
	latt_subscribe(tool, LATT_EVENT_RUNTIME_INIT, on_runtime, NULL);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_runtime_when(tool, "test.churn", LATT_RUNTIME_INITIALISED, start, NULL);
}
