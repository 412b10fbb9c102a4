// Wrappers for the allocators' functions, and for mmap().
#pragma once

#include <lateattach/tool.h>

// On the control thread, whose own allocations are left out. Returns 0 or a negative errno value.
int wrappers_install(struct latt_tool *tool);
