// Keeping a worker small: a call may need tens of megabytes, and a worker may live for months.
#pragma once

#include <stdint.h>

// Before there is another thread. Returns a descriptor that is readable when memory_trim() is due,
// or -1 with errno set.
int memory_init(void);

// Trims at once after a long call. Short ones share a trim, since each would fault in again what
// the one before gave back.
void memory_after_call(int64_t duration_ns);
// Returns to the kernel what has been freed.
void memory_trim(void);
