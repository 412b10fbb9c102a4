// Receives the annotations of a program that has them, but was not linked with their library:
//
//     __attribute__((weak)) void region_begin(const char *name);
//     ...
//     if (region_begin)
//             region_begin("solve");
#include <lateattach/tool.h>

const struct latt_tool_info latt_tool_info = {
	.size = sizeof(latt_tool_info),
	.flags = LATT_TOOL_GLOBAL | LATT_TOOL_BINDS_WEAK,
};

static struct latt_tool *_Atomic running;

// The program goes on calling this after detach.
LATT_TOOL_EXPORT void region_begin(const char *name);
void region_begin(const char *name)
{
	struct latt_tool *tool = running;
	if (tool)
		latt_log(tool, "region %s", name);
}

int latt_tool_init(struct latt_tool *tool)
{
	running = tool;
	return 0;
}

void latt_tool_fini(struct latt_tool *tool)
{
	running = NULL;
}
