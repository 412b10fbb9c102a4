// Loader namespaces for tools. libattach/core/bridge.h says what is in them.
#pragma once

// Only the control thread calls these.

// Carries out OP_ISOLATE, or fails the request.
void isolation_prepare(void);
// Follows each OP_LOAD.
void isolation_after_load(void);
