// Logs the type of each C++ exception, from libstdc++'s own probe point.
#include <lateattach/tool.h>

static void on_throw(struct latt_tool *tool, const struct latt_probe_info *probe, void *context)
{
	const char *const *type_info = (const char *const *)probe->arguments[1];
	latt_log(tool, "thread %d throws %s", probe->tid, type_info[1]);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_on_probe(tool, "libstdcxx:throw", NULL, on_throw, NULL, 0) < 0;
}
