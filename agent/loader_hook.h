// Following the loader, through a patch on the function that it calls for debuggers (r_brk).
#pragma once

// These need the loader's lock, and not the agent's.
int loader_hook_install(void);
// Takes the snapshot of libraries, once the agent is armed.
void loader_hook_cut(void);
void loader_hook_remove(void);

void on_loader_event(void);
