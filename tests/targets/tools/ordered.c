// Logs each step of its life. INFO is what it states about its order.
#include <lateattach/tool.h>

#ifndef INFO
#define INFO
#endif

const struct latt_tool_info latt_tool_info = { .size = sizeof(latt_tool_info), INFO };

static void say(struct latt_tool *tool, const struct latt_event *event, void *step)
{
	latt_log(tool, "%s", (const char *)step);
}

int latt_tool_init(struct latt_tool *tool)
{
	latt_log(tool, "init");
	latt_subscribe(tool, LATT_EVENT_NAMESPACE_CREATE, say, "replay");
	return latt_subscribe(tool, LATT_EVENT_KEY_DELETE, say, "live");
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "fini");
}
