// A tool that says on the program's own output when it starts and when it finishes.
#include <lateattach/tool.h>
#include <stdio.h>

int latt_tool_init(struct latt_tool *tool)
{
	if (latt_option(tool, "fail")) {
		latt_log(tool, "asked to fail");
		return -1;
	}
	dprintf(1, "tool\n");
	return 0;
}

void latt_tool_fini(struct latt_tool *tool)
{
	dprintf(1, "~tool\n");
}
