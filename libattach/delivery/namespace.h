// Choosing the loader namespace for a library that is to be isolated.
#pragma once

#include "libattach/delivery/plan.h"
#include "libattach/visit/visit.h"

// Has the agent make a namespace, unless one of ours will do. The
// loader's libraries are read again.
struct latt_error *namespace_prepare(struct visit *visit, const struct plan *plan, int64_t *id_ret);
