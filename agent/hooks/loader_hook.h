// Following the loader, through a patch on the function that it calls for debuggers (r_brk).
#pragma once

// These need the loader's lock, and not the agent's.
int loader_hook_install(void);
void loader_hook_remove(void);

void on_loader_event(void);
