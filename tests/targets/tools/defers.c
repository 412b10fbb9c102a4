// Answers the first library that is unloaded by loading and unloading the one at `path`.
#include <dlfcn.h>
#include <lateattach/tool.h>

static void cycle(struct latt_tool *tool, void *path)
{
	void *handle = dlopen(path, RTLD_NOW);
	latt_log(tool, "%s", handle && dlclose(handle) == 0 ? "cycled" : dlerror());
}

static void on_unload(struct latt_tool *tool, const struct latt_event *event, void *path)
{
	if (!tool->data)
		latt_defer(tool, cycle, tool->data = path);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_subscribe(tool, LATT_EVENT_LIBRARY_UNLOAD, on_unload,
			      (void *)latt_option(tool, "path"));
}
