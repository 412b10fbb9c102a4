// Finding out what our own seccomp filter does to the needed calls, by making them in a child.
#pragma once

#include <stdbool.h>

#include "libattach/seccomp/filter.h"

// Fills in an outcome for each of `needed_calls`. Returns false if no child could be made.
bool trial_run(enum filter_outcome *outcomes_ret);
