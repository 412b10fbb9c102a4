// A component that cannot be loaded before an OpenMP runtime is.
#include <lateattach/tool.h>

int omp_get_num_procs(void);

int latt_tool_init(struct latt_tool *tool)
{
	if (latt_option(tool, "fails"))
		return latt_log(tool, "component fails") + 1;
	return latt_log(tool, "component %d", omp_get_num_procs() > 0);
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "component fini");
}
