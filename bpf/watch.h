// What the kernel programs and the engine say to each other. They are always of one build.
// Process and thread ids are those of the watcher's PID namespace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libattach/core/layout.h"

#define WATCH_RING_SIZE (16 << 20)
#define WATCH_MAX_PROCESSES 16384

// The one value in `settings`.
struct watch_settings {
	uint32_t pid_namespace; // Its inode number.
	uint32_t follows_children;
	uint32_t guarded; // Which build of the programs: a process is quiet unless it has a grant.
};

// The one value in `control`, which the engine maps. It may have no privilege, so nothing here
// decides what it is shown.
struct watch_control {
	uint64_t lost;
	// Once one record has been dropped, all are, until the engine clears this. So what it has
	// read is always whole up to some moment.
	uint64_t overflowed;
	uint64_t reader_asleep; // Whoever clears it wakes the reader.
};

// In `layouts`, which the engine writes. A child begins with its parent's.
struct watch_layout {
	uint64_t epoch; // A new one asks for a pass that describes every library.
	// From r_brk, so that they hold after an exec of the same loader. What is unknown is 0.
	int64_t r_debug, rtld_global, load_count;
	uint64_t namespace_stride, link_map_phdr, link_map_tls_image, pthread_start_routine;
};

// In `states`, which the kernel writes. A process is watched while it has one.
struct watch_state {
	int64_t born_ns;      // 0 if the engine added it.
	uint64_t epoch;	      // Of the last pass.
	uint64_t stale_epoch; // The layout of this one is from before an exec.
	uint32_t counts[GLIBC_NAMESPACES];
	uint32_t passes, execs; // So far. Only passes that were sent count.
	int32_t parent;
	uint32_t hushes;       // Each exec and change of credentials voids its grant.
	uint32_t quiet_births; // Threads and children that were not told of.

	// What the ring had no room for.
	uint32_t birth_dropped;
	uint32_t exec_dropped; // The number of the last such one.
	uint32_t exit_dropped; // The engine must then remove the state.
	int32_t exit_status;
};

#define WATCH_NO_STATUS (-1)

// In `grants`, which the broker writes: how a process was when the watcher's rights were checked.
struct watch_grant {
	int64_t born_ns;
	uint32_t hushes;
	uint32_t uids[3], gids[3]; // Real, effective and saved.
	uint32_t user_namespace;   // Its inode number.
	uint64_t capabilities;	   // The permitted ones.
	uint64_t must_be_dumpable;
};

static inline bool watch_grant_is_current(const struct watch_grant *grant,
					  const struct watch_state *state)
{
	return grant->born_ns == state->born_ns && grant->hushes == state->hushes;
}

enum watch_kind {
	// A pass over the link map: for each namespace its list and then its new libraries.
	WATCH_LIST = 1,
	WATCH_LIBRARY,
	WATCH_PASS_END,

	WATCH_THREAD_START,
	WATCH_THREAD_EXIT,
	WATCH_FORK,
	WATCH_EXEC,
	WATCH_EXIT,
	WATCH_HUSH, // Its credentials have changed, and it is quiet from here on.
};

struct watch_record {
	uint32_t kind;
	int32_t pid;
	int64_t time_ns;
};

#define WATCH_LIST_SIZE 32

struct watch_list {
	struct watch_record record;
	uint32_t position; // Of the first address, within the pass.
	uint16_t namespace_id, count;
	uint64_t addresses[WATCH_LIST_SIZE];
};

// A library may be gone when its record is read, so that has a copy of its headers and build id.
#define WATCH_HEAD_SIZE 1024
#define WATCH_NOTES_SIZE 192
#define WATCH_SHORT_PATH 256
#define WATCH_LONG_PATH 4352

struct watch_library {
	struct watch_record record;
	uint32_t position;
	uint32_t phdr_count;
	uint64_t bias, dynamic, phdr, tls_module, tls_size;
	uint64_t head_address; // 0 if that was not in memory.
	char head[WATCH_HEAD_SIZE];
	uint64_t notes_address; // Likewise. These are notes that lie beyond the head.
	char notes[WATCH_NOTES_SIZE];
	uint64_t has_path;
	char path[]; // One of the two sizes.
};

struct watch_pass_end {
	struct watch_record record;
	uint64_t epoch, load_count;
	uint64_t pthread; // Of the thread that is in the loader.
	uint32_t passes;
	uint16_t whole;	    // The walk came to the end of each list.
	uint16_t new_epoch; // What happened since the pass before may have gone unseen.
};

// WATCH_THREAD_START, WATCH_THREAD_EXIT and WATCH_FORK
struct watch_task {
	struct watch_record record;
	int32_t id;
	uint32_t process_is_ending;
	uint64_t pthread, start_routine;
};

struct watch_exec {
	struct watch_record record;
	uint32_t execs;
	char path[WATCH_LONG_PATH]; // As given, so perhaps relative or a link; "" if it was quiet.
};

struct watch_exit {
	struct watch_record record;
	int32_t status; // As wait() has it, or WATCH_NO_STATUS.
};
