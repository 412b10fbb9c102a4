// Listing threads through our own libthread_db, which reads the descriptors of any glibc from 2.34.
#pragma once

#include "libattach/loader/loader.h"

// `descriptor` is a copy of the thread's struct pthread. Returns false to stop the walk.
typedef bool thread_db_visitor(void *context, uint64_t pthread, const void *descriptor);

// Returns false if the library cannot be used on this process, or in ours.
bool thread_db_walk(const struct loader *loader, thread_db_visitor *visit, void *context,
		    enum walk_result *result_ret);
