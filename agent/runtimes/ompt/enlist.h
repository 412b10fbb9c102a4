// Libraries that export ompt_start_tool() as tools of ours. They wait here until libomp starts.
#pragma once

#include <lateattach/tool.h>

// Their latt_tool_init() and latt_tool_fini().
int ompt_enlist(struct latt_tool *handle);
void ompt_discharge(struct latt_tool *handle);
