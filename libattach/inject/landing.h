// The engine's side of the landing, which libattach/core/landing.h describes.
#pragma once

#include "libattach/core/landing.h"
#include "libattach/inject/borrow.h"

#define LANDING_MAILBOX (LANDING_WIPED + offsetof(struct landing_wiped, mailbox))

// The address of the landing that an earlier visit made, or 0.
uint64_t landing_find(struct latt_process *process);

// Whether the address is in a landing's code.
bool landing_holds(const struct latt_process *process, uint64_t address);

// Whether a thread is in the landing, or on its way there or out.
bool landing_is_busy(const struct latt_process *process, uint64_t landing);

// Has the borrowed thread make the landing, if `*landing` is 0, and start the helper thread. If
// `*started_ret` is false with no error, another thread or another moment may do better.
struct latt_error *landing_start_helper(struct borrow *borrow, const struct libc_calls *libc,
					uint64_t *landing, bool *started_ret);
