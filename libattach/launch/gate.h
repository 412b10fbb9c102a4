// The engine's side of the gate, which libattach/core/gate.h describes.
#pragma once

#include "libattach/core/gate.h"
#include "libattach/process/process.h"

// Waits for the loader, has glibc initialised, and returns once the main thread is held. It gives
// up when `*cancelled` is set; that may be NULL.
struct latt_error *gate_hold(struct latt_process *process, const _Atomic bool *cancelled);

// Lets the program go on once the tools that are there have had their replay. It opens the gate
// even if that fails, unless `only_if_ready`.
struct latt_error *gate_open(struct latt_process *process, uint32_t timeout_ms, bool only_if_ready);
