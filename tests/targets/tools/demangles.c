// Logs the name for the symbol in its option.
#include <lateattach/tool.h>

int latt_tool_init(struct latt_tool *tool)
{
	char name[128];
	return latt_log(tool, "%s",
			latt_tool_demangle(tool, latt_option(tool, "symbol"), name, sizeof(name),
					   LATT_DEMANGLE_NO_PARAMETERS));
}
