// Seeing forks. These are wrappers rather than fork handlers: those are not told the child's id,
// and may run before the handler that unlocks the child's allocator.
#pragma once

#include "agent/imports.h"

extern struct import fork_import, forkpty_import, daemon_import;
