// latt_backtrace().
#pragma once

#include <lateattach/tool.h>

// The agent itself gives no handle.
int backtrace_take(struct latt_tool *handle, const void *context, uint64_t *frames, size_t capacity,
		   bool *truncated_ret);
