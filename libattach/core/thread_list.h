// Walking glibc's lists of thread descriptors, and reading one descriptor.
#pragma once

#include "libattach/core/layout.h"
#include "libattach/core/reader.h"

#define MAX_THREADS 100000

// One struct pthread.
struct thread_entry {
	uint64_t pthread;
	int32_t tid;  // In the target's numbering. 0 before the thread starts and after it ends.
	bool exiting; // It has passed its last hook.
	bool in_user_code; // main or the start routine has been entered.
	uint64_t start_routine;
	uint64_t stack_low, stack_high; // 0 for the main thread, whose stack glibc did not make.
	uint64_t dtv;
	uint64_t key_blocks[GLIBC_KEYS / GLIBC_KEYS_PER_BLOCK];
};

// Parses a local copy of `layout->pthread_size` bytes. Returns false if it is no descriptor.
bool thread_entry_parse(const struct glibc_layout *layout, uint64_t pthread, const void *copy,
			struct thread_entry *ret);
bool thread_entry_read(const struct reader *reader, const struct glibc_layout *layout,
		       uint64_t pthread, struct thread_entry *ret);

// Returns false to stop the walk.
typedef bool thread_visitor(void *context, uint64_t pthread);

// Visits every descriptor in use, oldest first in each list.
enum walk_result thread_list_walk(const struct reader *reader, const struct glibc_layout *layout,
				  thread_visitor *visit, void *context);
