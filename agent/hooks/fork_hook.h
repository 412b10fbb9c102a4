// Seeing forks. These are wrappers rather than fork handlers: those are not told the child's id,
// and may run before the handler that unlocks the child's allocator.
#pragma once

// Adds its wraps. It needs the loader's lock.
void fork_hook_wrap(void);
