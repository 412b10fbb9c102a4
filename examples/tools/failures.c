// Says which calls that open a file or a connection fail.
#include <lateattach/tool.h>

static void leave(struct latt_tool *tool, struct latt_call *call, void *context)
{
	if (call->returned && (int)call->result < 0)
		latt_log(tool, "%s failed", call->function);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_hook(tool, "open,open64,openat*,connect", NULL, NULL, leave, NULL,
			 LATT_WRAP_OPTIONAL);
}
