// A process that we have pinned, and the way to its memory.
#pragma once

#include "cpu.h"
#include "libattach/base/error.h"
#include "libattach/core/reader.h"

struct page_cache {
	uint64_t address; // 0 if it is empty.
	char bytes[CPU_PAGE_SIZE];
};

struct latt_process {
	struct reader reader; // First, so that the callback can find the rest.
	pid_t pid;
	pid_t inner_pid; // As it sees itself.
	bool nested;	 // It is in another PID namespace.
	int pidfd;
	int directory;	    // /proc/PID
	int task_directory; // /proc/PID/task, from which a thread's files open a fifth sooner.

	// Once the main thread has exited, memory and maps are to be had only through another.
	pid_t live_tid;
	int live_directory; // /proc/PID/task/TID
	int memory;	   // Bound to one program image: after an exec it reads and writes nothing.
	struct maps *maps; // Cached.
	struct page_cache *page_cache;
	struct read_ahead *read_ahead;

	uint64_t program_headers, program_header_count, loader_base, vdso; // From auxv.

	int64_t birth;
	int64_t fresh_until_ns; // Its first operation need not repeat what opening has just done.

	bool held; // latt_process_start() made it, and it has not been released.
	uint32_t hold_timeout_ms;
};

// The steps of latt_process_open() that give no way to its memory. Set `pid` in between. Pinning
// returns false with errno set.
void process_init(struct latt_process *process);
bool process_pin(struct latt_process *process);
void process_deinit(struct latt_process *process);

// Begins an operation: checks our rights again, and catches up with an exec or a thread's exit.
struct latt_error *process_refresh(struct latt_process *process);
// The same, unless it has only just been opened.
struct latt_error *process_refresh_for_reading(struct latt_process *process);

// Moves `live_tid` and `live_directory` to a thread that is alive now.
bool process_follow_live_thread(struct latt_process *process);

// Kills and collects a child of ours.
void process_end_child(pid_t pid);

bool process_has_exited(const struct latt_process *process);
NEVER_NULL struct latt_error *process_gone_error(const struct latt_process *process);

// Whether the program image that `memory` was opened on is still there, going by one address.
bool process_image_is_there(int memory, uint64_t address);
// Fails unless its own is. We read by number, so after an exec or an exit some of what has been
// read would be another program's.
struct latt_error *process_check_image(const struct latt_process *process);

// In between, the last page read is kept. That suits one pass over things that lie close together,
// but nothing that reads a place again to see whether it has changed.
void process_cache_begin(struct latt_process *process, struct page_cache *cache);
void process_cache_end(struct latt_process *process);

// It may ignore the pages' rights, so the caller must know that the place is ours to write.
struct latt_error *process_write(struct latt_process *process, uint64_t address, const void *data,
				 size_t size);

// The callback of its `reader`.
bool process_read(const struct reader *reader, uint64_t address, void *buffer, size_t size);

// Reads up to the first page that is unreadable, and returns how much that was.
size_t process_read_some(const struct latt_process *process, uint64_t address, void *buffer,
			 size_t size);

// Returns memory to be freed, or NULL if the string is unreadable.
char *process_read_string(const struct latt_process *process, uint64_t address);
