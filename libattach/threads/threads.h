// A process's threads: the kernel's list, joined with glibc's descriptors.
#pragma once

#include "libattach/base/thread.h"
#include "libattach/core/thread_list.h"
#include "libattach/process/tasks.h"
#include "libattach/threads/calibrate.h"

struct thread {
	pid_t tid, inner_tid;
	struct task_stat stat;
	struct thread_entry entry; // Zeros if it has no descriptor, or we found none.
};

struct threads {
	size_t count;
	struct thread *threads; // Oldest first.
};

// `ret->threads` is to be freed.
struct latt_error *threads_read(const struct loader *loader, enum thread_source source,
				struct threads *ret);

// The same in two steps. In between, other threads of ours may read what the kernel knows.
struct threads_reading {
	const struct latt_process *process;
	struct threads threads;
	struct thread_job job;
};

struct latt_error *threads_reading_init(struct threads_reading *reading,
					const struct latt_process *process);
void threads_reading_deinit(struct threads_reading *reading);
void threads_reading_finish(struct threads_reading *reading, const struct loader *loader,
			    enum thread_source source, struct threads *ret);

// One thread's descriptor, with no walk. Returns false if it has none, or we cannot find it.
bool threads_find_entry(const struct loader *loader, pid_t tid, struct thread_entry *ret);
