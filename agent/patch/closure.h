// Closures: addresses that can be called like any function, and that run a handler of ours with a
// context. Making and destroying one needs the loader's lock.
#pragma once

#include "arch/agent.h"

// Returns where the call goes on, with the frame's arguments; arch_return if it is over.
typedef void *closure_handler(void *context, struct call_frame *frame);

// Returns NULL if all are taken.
void *closure_create(closure_handler *handler, void *context);
// No thread may be on its way into it. It accepts NULL.
void closure_destroy(void *closure);

void *on_closure(struct call_frame *frame, uint32_t index);
