/** @file
 * What every call needs: errors, processes and options. <lateattach/lateattach.h> has the rules.
 */
#ifndef LATEATTACH_PROCESS_H
#define LATEATTACH_PROCESS_H

#include <lateattach/event.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/** The library's own, such as "0.1.0". */
const char *latt_version(void);

/* Errors */

enum latt_error_code {
	LATT_ERROR_SYSTEM = 1,	/**< A system call failed, or memory ran out. */
	LATT_ERROR_INVALID,	/**< A bad argument. */
	LATT_ERROR_NO_PROCESS,	/**< It does not exist, is a zombie, or ended meanwhile. */
	LATT_ERROR_PERMISSION,	/**< The caller may not trace it. */
	LATT_ERROR_UNSUPPORTED, /**< A kernel thread, another architecture or another libc. */
	LATT_ERROR_BUSY,	/**< Stopped, frozen, traced, or in use by another client. */
	LATT_ERROR_UNSAFE,	/**< Going on could harm the process, so it was left as it was. */
	LATT_ERROR_TIMEOUT,
	LATT_ERROR_LIBRARY,  /**< The library or tool is unusable, or failed to start. */
	LATT_ERROR_NOT_FOUND /**< No such tool, name or memory is there. */
};

struct latt_error;
enum latt_error_code latt_error_code(const struct latt_error *error);
/**
 * One line with the cause and the remedy, valid as long as the error. It may hold the target's own
 * bytes, unescaped.
 */
const char *latt_error_message(const struct latt_error *error);
/** Accepts NULL. */
void latt_error_destroy(struct latt_error *error);

/* Processes */

struct latt_process;

/** Pins a process, given its id or that of any of its threads, and checks that we may read it. */
struct latt_error *latt_process_open(pid_t pid, struct latt_process **ret);
/** Accepts NULL. Close its attachments first. */
void latt_process_close(struct latt_process *process);
/** The process's id, even if it was opened by a thread's. */
pid_t latt_process_pid(const struct latt_process *process);
/** When it began, in clock ticks since boot. That tells it from a later one with the same id. */
int64_t latt_process_birth(const struct latt_process *process);

struct latt_start_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_ASSUME_SECCOMP_OK */
	uint32_t timeout_ms; /**< For each wait but that for the loader. The default is 5,000. */
	/** Runs in the child, before exec: for its signals, descriptors, directory or environment.
	 */
	void (*prepare)(void *context);
	void *context;
};

/**
 * Starts a command, which is sought as execvp() does, and holds it before its first constructor:
 * its libraries are loaded, and only glibc is initialised. Every call works on it meanwhile.
 *
 * It refuses a program that is static, not glibc's, or setuid. The process is the caller's child,
 * to be waited for once it has been released. Until then it ends if it is closed, or the caller
 * dies.
 */
struct latt_error *latt_process_start(const char *const *argv, const struct latt_start_opts *opts,
				      struct latt_process **ret);
/** Lets it run, as soon as its tools have had their replay. On failure it is still held. */
struct latt_error *latt_process_release(struct latt_process *process);

/** Why a part of a result is missing. */
struct latt_gap {
	const char *part;
	const char *reason;
};

/** The low 16 bits of every `flags` mean the same to each call. A call's own begin at bit 16. */
enum {
	/** Go on under a seccomp filter that cannot be read. If wrong, the target may die. */
	LATT_ASSUME_SECCOMP_OK = 1 << 0,
	/** latt_attach(): leave the tools in. Their events wait for a later latt_attach(). */
	LATT_KEEP = 1 << 1,
	/** latt_attach(): the target's threads wait up to a second for room, rather than drop. */
	LATT_EXACT = 1 << 2,
	/** Also descendants: for latt_select() those there now, for latt_watch() later ones too. */
	LATT_TREE = 1 << 3,
	/** latt_attach(): each tool gets a loader namespace, and its own copy of all but glibc. */
	LATT_ISOLATE = 1 << 4,
	/**
	 * latt_attach(): start the tools afresh in each new child, and after each exec. Those wait
	 * for latt_attachment_next(), and are traced for a moment by a thread of the library's. The
	 * stream lasts until the last process has exited. Not with LATT_KEEP.
	 */
	LATT_FOLLOW = 1 << 5,
};

struct latt_opts {
	size_t size;
	uint32_t flags;	     /**< LATT_* bits; those that a call does not know are refused. */
	uint32_t timeout_ms; /**< For each wait on the target. The default is 5,000. */
};

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
