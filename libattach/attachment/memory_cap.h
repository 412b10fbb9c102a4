// The bundled tools that count by stack cap their memory. They may not see the process's cgroup
// from inside, so we tell them what it can spare.
#pragma once

#include "libattach/process/process.h"

#define MEMORY_CAP_LEAST ((int64_t)2 << 20)

// Appends `limit=BYTES` to the options of such a tool, if they have none and there is room.
void memory_cap_add(const struct latt_process *process, const char *tool, char *options,
		    size_t size);
