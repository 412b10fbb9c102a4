// The ready-made hooks: well-known functions, decoded from a table on top of the generic hooks.
#pragma once

#include "agent/tools/tools.h"

int operations_subscribe(struct latt_tool *handle, unsigned groups, latt_operation_hook *before,
			 latt_operation_hook *after, void *context);
