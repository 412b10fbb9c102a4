// Uses the interface, and the loader, from within its replay.
#include <dlfcn.h>
#include <lateattach/tool.h>

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_forward(tool, event);
}

static void announce(struct latt_tool *tool, void *context)
{
	latt_log(tool, "deferred");
}

static void on_load(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_forward(tool, event);
	if (!event->replayed)
		return;
	// This waits for the loader's lock, whose holder may be in our hook.
	if (!tool->data) {
		tool->data = dlsym(RTLD_DEFAULT, "malloc");
		latt_subscribe(tool, LATT_EVENT_THREAD_START, pass_on, NULL);
		latt_defer(tool, announce, NULL);
	}
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_subscribe(tool, LATT_EVENT_LIBRARY_LOAD, on_load, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_LIBRARY_UNLOAD, pass_on, NULL);
}
