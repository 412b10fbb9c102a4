// Following threads, through the events that glibc has for debuggers. These see every thread that
// pthread_create makes, whoever calls it and however.
#pragma once

// None of these may be called with the agent's lock.
int thread_hook_install(void);
// Adds its wraps. It needs the loader's lock.
void thread_hook_wrap(void);
// Turns the events on and takes the snapshot, once the agent is armed.
void thread_hook_cut(void);
// Reports the starts and exits that the hooks did not see, such as those under way at the cut.
void thread_hook_sweep(void);
// Reports the threads that glibc did not make. Sweeps report their ends.
void thread_hook_find_strays(void);
void thread_hook_remove(void);

// With the agent's lock, as it is armed: drops what glibc has queued for a debugger before.
void thread_hook_forget_old_events(void);

void on_thread_create(void);
void on_thread_death(void);
void *on_thread_start(void);
