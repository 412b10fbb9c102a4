// A tool that reports where in HSA's tables each function was found.
#include <lateattach/tool.h>

static void on_tables(struct latt_tool *tool, const struct latt_api_tables *tables, void *unused)
{
	void **const *root = tables->tables[0];
	for (size_t i = 0; i < tables->function_count; i++)
		for (int table = 0; table < 2; table++) {
			void **start = root[2 + table], **entry = tables->functions[i].entry;
			if (entry > start && (char *)entry < (char *)start + ((uint32_t *)start)[1])
				latt_log(tool, "%s %d %td", tables->functions[i].name, table,
					 entry - start - 2);
		}
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_api_tables(tool, LATT_API_HSA, on_tables, NULL);
}
