// A tool that defines what annotated.c looks for. FLAGS are its own.
#include <lateattach/tool.h>

#ifndef FLAGS
#define FLAGS 0
#endif

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), FLAGS };

int mark_levels[2] = { 0, 7 };

int mark_begin(void)
{
	return 1;
}

int mark_end(void)
{
	return 2;
}

// The program has its own, which must stay.
int getpid(void)
{
	return -1;
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_option(tool, "fails") != NULL;
}
