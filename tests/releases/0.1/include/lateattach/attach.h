/** @file
 * Loading and attaching. The target survives these even if the caller is killed in the middle.
 */
#ifndef LATEATTACH_ATTACH_H
#define LATEATTACH_ATTACH_H

#include <lateattach/process.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct latt_load_result {
	size_t size; /**< Set by the caller. */
	uint64_t bias;
	int64_t hold_ns; /**< The longest that we held one of its threads; 0 if we needed none. */
	bool by_memfd;	 /**< The target could not open the file, so it was given a copy. */
	bool already_loaded; /**< The same build was there, so no constructor ran. */
};

/**
 * Loads a shared library, with whatever it needs, and returns when its constructors have run. They
 * run on a thread of ours. `path` is as the caller sees it. The one flag is LATT_ASSUME_SECCOMP_OK.
 * `result` may be NULL.
 */
struct latt_error *latt_load(struct latt_process *process, const char *path,
			     const struct latt_opts *opts, struct latt_load_result *result);

struct latt_attachment;

/**
 * Starts tools, all of them or none. Each is a bundled tool's name or a path with a slash in it,
 * and may be followed by ":key=value,key=value". If there are none, or all of them were left in by
 * LATT_KEEP, the attachment reads on from what the kept tools have sent.
 *
 * The flags are LATT_KEEP, LATT_EXACT, LATT_ISOLATE, LATT_FOLLOW and LATT_ASSUME_SECCOMP_OK.
 * Without LATT_KEEP the tools also finish if the caller dies.
 */
struct latt_error *latt_attach(struct latt_process *process, const char *const *tools,
			       size_t tool_count, const struct latt_opts *opts,
			       struct latt_attachment **ret);

/**
 * For poll() and the like: it becomes readable when latt_attachment_next() should be called. It
 * stays the attachment's, so do not read or close it.
 */
int latt_attachment_fd(const struct latt_attachment *attachment);

/**
 * The next event, valid until the next call, or NULL if there is none now. It never blocks. Call it
 * until it returns NULL before you wait on the descriptor.
 */
const struct latt_event *latt_attachment_next(struct latt_attachment *attachment);

/**
 * Asks for the attachment's own tools to finish; their last events still come. One that reads on,
 * or watches, ends after what has been sent so far. It never blocks.
 */
void latt_attachment_stop(struct latt_attachment *attachment);

/**
 * Whether no more events will come: the tools have finished, or the target exited or ran exec. A
 * watch ends when it has been stopped, or its last process has exited.
 */
bool latt_attachment_has_ended(const struct latt_attachment *attachment);

/** Whether its tools were left in by LATT_KEEP and still run, so that they will outlast it. */
bool latt_attachment_is_kept(const struct latt_attachment *attachment);

/**
 * Stops the attachment, discards unread events, and waits until its tools have finished and, if
 * they were the last, our thread has gone. It is freed even on error. Accepts NULL.
 */
struct latt_error *latt_attachment_close(struct latt_attachment *attachment);

/**
 * Finishes the tool of that name, or all tools if `tool` is NULL, whoever started them; with
 * LATT_KEEP, only among those that were kept. `tool` may also be written as it was for the attach.
 * It works while a debugger is attached. Fails with LATT_ERROR_NOT_FOUND if there was none.
 * `count_ret` may be NULL.
 */
struct latt_error *latt_detach(struct latt_process *process, const char *tool,
			       const struct latt_opts *opts, size_t *count_ret);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
