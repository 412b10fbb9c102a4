// A tool that starts HSA as it gets HIP's tables, and so while the agent is awaiting hsa_init().
#include <lateattach/tool.h>

static void on_tables(struct latt_tool *tool, const struct latt_api_tables *tables, void *unused)
{
	latt_log(tool, "%d",
		 tables->type == LATT_API_HIP ? latt_runtime_initialise(tool, "hsa") : 0);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_api_tables(tool, LATT_API_HIP | LATT_API_HSA, on_tables, NULL);
}
