// Keeping a worker small: a call may need tens of megabytes, and a worker may live for months.
#pragma once

// Before there is another thread. Returns a descriptor that is readable when memory_trim() is due,
// or -1 with errno set.
int memory_init(void);

// After a call. To trim at once would have the next call fault it all in again.
void memory_trim_soon(void);
// Returns to the kernel what has been freed.
void memory_trim(void);
