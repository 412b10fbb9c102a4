// A tool that is built against a header with one more call, and one more member of its info.
#include <lateattach/tool.h>

#ifdef MEMBER
const struct latt_tool_info latt_tool_info = { .size = sizeof(latt_tool_info), .novelty = MEMBER };
#endif

int latt_tool_init(struct latt_tool *tool)
{
#ifdef HAS_NOVELTY
	latt_log(tool, "%d", LATT_TOOL_CALL(tool, novelty, 0));
#endif
	return 0;
}
