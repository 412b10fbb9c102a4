// Programs that gain rights as they start. Traced, one would run without them; untraced, it is out
// of our reach.
#pragma once

#include "libattach/process/process.h"

// Refuses such a program, or a script whose interpreter is one. `path` is as the process, which is
// about to run it, sees it. Fails with LATT_ERROR_NOT_FOUND if there is certainly no such file.
struct latt_error *privilege_check(const struct latt_process *process, const char *path);
