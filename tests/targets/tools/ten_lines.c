#include <lateattach/tool.h>

static void on_library(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_log(tool, "%s%s", event->library.path, event->replayed ? " (already there)" : "");
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_subscribe(tool, LATT_EVENT_LIBRARY_LOAD, on_library, NULL);
}
