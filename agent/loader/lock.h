// The loader's own lock, from any thread. It keeps libraries from coming and going, so it also
// guards all that we know about them and have changed in them. It is recursive.
#pragma once

#include "agent/tools/tools.h"

#define LOADER_PATIENCE_MS 2000
#define LOADER_WAIT_FOR_GOOD ((int64_t)1 << 40)

// As the hooks are armed.
void loader_lock_init(void);

// Returns 0 with the lock held and our list of libraries up to date; else -EBUSY, or -ESHUTDOWN if
// the agent is not armed.
int loader_lock(int64_t timeout_ms);
// The same for a tool that wants a change, and has not been stopped. hooks_undo() will follow.
int loader_lock_for(struct latt_tool *handle, struct tool **ret);
void loader_unlock(void);
