// The functions behind <lateattach/tool.h>.
#pragma once

#include <lateattach/tool.h>

extern const struct latt_tool_api tool_api;
