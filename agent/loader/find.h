// Looking up libraries and symbols for tools, from our own list.
#pragma once

#include <lateattach/tool.h>

int find_library(struct latt_tool *handle, const char *libraries, const void *address,
		 struct latt_library_info *ret);
int find_symbol(struct latt_tool *handle, const char *symbol, const char *libraries, void *ret);
