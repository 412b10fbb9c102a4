// Following the process from its first constructor, through main, to exit.
#pragma once

#include <lateattach/tool.h>

// Adds its wraps. It needs the loader's lock.
void phase_hook_wrap(void);

// None of these may be called with the agent's lock. The first two come after those for threads.
void phase_hook_cut(void);
// Notices a main that was on its way before we came.
void phase_hook_sweep(void);
// Does nothing unless the phase is a later one.
void phase_hook_advance(enum latt_phase phase);

// latt_current_phase().
int phase_hook_ask(struct latt_tool *handle);

// It is called in front of the function that it returns.
void *on_main(void);
