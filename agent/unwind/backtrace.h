// latt_backtrace().
#pragma once

#include <lateattach/tool.h>

int backtrace_take(struct latt_tool *handle, const void *context, uint64_t *frames, size_t capacity,
		   bool *truncated_ret);
