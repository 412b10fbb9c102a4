// Logs the calls of functions that were built with -fpatchable-function-entry=5, static ones too.
#include <lateattach/tool.h>

static void enter(struct latt_tool *tool, struct latt_call *call, void *context)
{
	latt_log(tool, "%s(%#lx, ...)", call->function, call->arguments[0]);
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *match = latt_option(tool, "match");
	return latt_hook(tool, match ? match : "*", NULL, enter, NULL, NULL, LATT_HOOK_ENTRIES);
}
