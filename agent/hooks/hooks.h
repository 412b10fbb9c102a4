// Arming and disarming all hooks together. Only the control thread calls these.
#pragma once

#include "agent/tools/tools.h"

// Arms the hooks and takes the cut. On failure nothing stays patched, and the request is failed.
bool hooks_arm(void);

// Reports what happened out of the hooks' sight.
void hooks_sweep(void);
// The same, and more thoroughly. It takes a descriptor for a moment, which an idle agent must not.
void hooks_search(void);

// Takes out what a stopped tool has wrapped, rebound and redirected. Returns false, having done
// nothing, if the loader was busy.
bool hooks_undo(struct tool *tool);

// Returns false, having done nothing, if the loader was busy. No tool may be running.
bool hooks_disarm(void);

// An id for an event, on any thread.
uint64_t hooks_new_id(void);
