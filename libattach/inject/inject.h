// Starting the helper thread in a process that has no thread of ours.
#pragma once

#include "libattach/inject/entry_points.h"
#include "libattach/inject/safe_point.h"
#include "libattach/loader/loader.h"

// `*landing` is 0, or what landing_find() gave. The loader's libraries may be read again.
struct latt_error *inject_helper(struct loader *loader, struct seccomp_check *seccomp,
				 uint32_t timeout_ms, uint64_t *landing, int64_t *hold_ns);

// Has each of the threads run the agent's `entry`, and leaves in `threads` how that went.
struct latt_error *inject_each_thread(struct loader *loader, struct seccomp_check *seccomp,
				      uint32_t timeout_ms, uint64_t entry,
				      struct wanted_thread *threads, size_t count,
				      int64_t *hold_ns);

// What those need of the program and its libc. It only reads.
struct latt_error *inject_check(struct loader *loader, struct entry_points *ret);
