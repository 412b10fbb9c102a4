// Following pthread keys. Wrappers report a key on the thread that makes or deletes it. glibc's own
// sequence numbers then show exactly what went past them, such as calls from within libc.
#pragma once

// Adds its wraps. It needs the loader's lock.
void key_hook_wrap(void);

// These need the agent's lock. The first takes the snapshot; the second reports what was missed.
void key_hook_cut(void);
void key_hook_sweep(void);
