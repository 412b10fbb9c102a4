// Finding the threads that glibc does not know: those of a raw clone, and the kernel's own workers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Calls `found` for each, with no lock held. `glibc_lists` says whether glibc has a thread now.
// Without /proc it finds none. It opens descriptors for a moment.
void stray_threads_find(bool (*glibc_lists)(int32_t tid), void (*found)(int32_t tid));
