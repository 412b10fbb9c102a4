// Running the tools' enter and leave hooks.
#pragma once

#include "agent/base/thread_state.h"
#include "agent/wrap/chains.h"

// The closure's handler for a link with hooks.
void *call_hooks_enter(void *link, struct call_frame *frame);

// Between open_calls_begin() and open_calls_end(). It does nothing if the link has left since.
void call_hooks_leave(struct thread_state *state, struct open_call *open);
