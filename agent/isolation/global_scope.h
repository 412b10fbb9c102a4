// Tools that the program must find: LATT_TOOL_GLOBAL, and the weak references that go with it.
#pragma once

#include "agent/tools/tools.h"

// Only the control thread calls these.

// Why the tool cannot have what it asks for, or NULL.
const char *global_scope_refusal(const struct tool *tool, const char *name);
// Once it is initialised. Returns false if it has failed the request.
bool global_scope_join(struct tool *tool);
// Before it is finished.
void global_scope_unbind(const struct tool *tool);
