// latt_tally() for functions by uprobes: nothing is loaded into the process.
#pragma once

#include "libattach/base/error.h"

struct latt_error *probed_calls_start(struct latt_process *process, const char *pattern,
				      bool follows, struct latt_attachment **ret);
