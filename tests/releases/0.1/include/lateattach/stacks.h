/** @file
 * Each thread's frames, what it waits for, and deadlocks.
 */
#ifndef LATEATTACH_STACKS_H
#define LATEATTACH_STACKS_H

#include <lateattach/process.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct latt_frame {
	uint64_t pc; /**< Where it goes on; so in all but the innermost, a return address. */
	const char *function; /**< Demangled. */
	const char *library;
	int64_t offset; /**< Of `pc`, as the library's file has it. */
	const char *file;
	int64_t line;
	bool inlined; /**< Into the next frame, whose `pc` it shares. */
	bool signal;  /**< The kernel's: the frame before handles a signal, which stopped the next.
		       */
};

struct latt_wait {
	const char *call; /**< The system call, if we know its name. */
	/** "mutex", "rwlock", "stream", "join", "condition", "semaphore", "barrier", "futex",
	 * "read", "write", "accept", "connect", "file_lock", "poll", "sleep", "child", "signal" or
	 * NULL. */
	const char *kind;
	uint64_t address;   /**< Of the lock, or of the futex. */
	const char *symbol; /**< The variable there, as "name" or "name+0x28". */
	int64_t owner;	    /**< The thread that holds the lock, or that is to be joined. */
	int64_t fd;
	const char *file; /**< What that descriptor is open on. */
};

struct latt_stack {
	pid_t tid;
	const char *name;
	const char *state;
	size_t group; /**< Equal stacks have one number, and one list. The first thread's is 0. */
	size_t frame_count;
	const struct latt_frame *const *frames; /**< Innermost first. */
	const char *incomplete;			/**< Why frames may be missing; or NULL. */
	const struct latt_wait *wait;		/**< NULL unless it is blocked in a system call. */
};

/** Each thread waits, with no timeout, for the next; and the last for the first. */
struct latt_deadlock {
	size_t tid_count;
	const pid_t *tids;
};

struct latt_stacks {
	size_t thread_count;
	const struct latt_stack *const *threads;
	size_t group_count;
	size_t deadlock_count;
	const struct latt_deadlock *const *deadlocks;
	int64_t hold_ns; /**< The longest that we held a thread; 0 if we stopped none. */
	size_t incomplete_count;
	const struct latt_gap *const *incomplete;
};

enum {
	LATT_STACKS_CONSISTENT = 1 << 16, /**< All as they were at one instant. */
	LATT_STACKS_NO_STOP = 1 << 17,	  /**< Stop no thread, even if frames are then missing. */
	/** May leave out what is slow and seldom wanted, such as lines within libc. */
	LATT_STACKS_BRIEF = 1 << 18,
};

struct latt_stacks_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_STACKS_* bits, but not both of the first two. */
	uint32_t timeout_ms; /**< For all of it. The default is 5,000. */
	int64_t tid;	     /**< Just this thread. The default is all. */
};

/**
 * Unwinds the process's threads. It runs no code there, and traces a thread, for a moment, only if
 * there is no gentler way. It asks the servers in DEBUGINFOD_URLS for missing debug files.
 */
struct latt_error *latt_stacks(struct latt_process *process, const struct latt_stacks_opts *opts,
			       struct latt_stacks **ret);
/** Frees them and all that they point to. Accepts NULL. */
void latt_stacks_destroy(struct latt_stacks *stacks);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
