// Finishing the tools as the process exits, before the destructors of what they may use.
#pragma once

#include <stdint.h>

#include "proto/macros.h"

// How long exit() waits for callbacks to return.
#define EXIT_DRAIN_PATIENCE_NS NS_PER_S

// An exit handler, which may run more than once.
void tools_finish_at_exit(void *unused);
// The same for the tools that have stayed for the destructors.
void tools_finish_after_destructors(void);
// The places of the tools that an exiting thread waits for.
uint64_t tools_due_at_exit(void);

// On the main thread, just before main.
void tools_finish_first_at_exit(void);
// On the control thread. It needs the loader guard: a child forked while we held the lock of the
// list of exit handlers could never exit.
void tools_finish_before_destructors_of(uint64_t library);
