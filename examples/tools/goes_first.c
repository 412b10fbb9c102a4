// Runs ahead of other tools, and keeps out any other that wants SIGPROF.
#include <lateattach/tool.h>

const struct latt_tool_info latt_tool_info = {
	.size = sizeof(latt_tool_info),
	.priority = 10,
	.before = "events",
	.claims = "SIGPROF",
};

int latt_tool_init(struct latt_tool *tool)
{
	return latt_log(tool, "SIGPROF is mine");
}
