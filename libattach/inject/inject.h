// Starting the helper thread in a process that has no thread of ours.
#pragma once

#include "libattach/loader/loader.h"
#include "libattach/seccomp/seccomp.h"

// `*landing` is 0, or what landing_find() gave. The loader's libraries may be read again.
struct latt_error *inject_helper(struct loader *loader, struct seccomp_check *seccomp,
				 uint32_t timeout_ms, uint64_t *landing, int64_t *hold_ns);
