// The agent's own steps before dlopen(), dlsym() and dladdr(). The first two decide by their return
// address where to search, so they must see the program's. These need the loader's lock.
#pragma once

// As the hooks are armed: has dladdr() see through our heads.
void dl_calls_install(void);
// Once a tool wraps, rebinds or redirects anything.
void dl_calls_follow(void);
