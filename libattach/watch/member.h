// One watched process: what we know of it, and the events that follow from each change.
#pragma once

#include "libattach/attachment/fate.h"
#include "libattach/threads/threads.h"
#include "libattach/watch/outbox.h"
#include "libattach/watch/picture.h"
#include "libattach/watch/route.h"

// What the members of a watch share.
struct watch_context {
	struct kernel kernel;
	bool has_kernel;
	struct latt_error *why_no_kernel; // NULL if snapshots were asked for.
	enum route route;		  // The one that was asked for.
	bool follows_children;
	int64_t timeout_ns;
	uint64_t last_epoch;
	uint64_t drains; // How often the ring has been read to its end.
	struct closer closer;
	struct outbox outbox;
};

// Why a whole picture of the process is wanted. It comes from a pass in the kernel or from reading
// the process, whichever is first: a busy loader makes passes, and a quiet one can be read.
enum due {
	DUE_NOTHING,
	DUE_CATCH_UP, // Its loader was not probed for a while. What has changed is told as live.
	DUE_RESYNC,   // Records were dropped. What has changed is told as another replay.
	DUE_REPLAY,
};

struct member {
	struct registry registry; // First, so that its hooks can find the rest.
	struct watch_context *context;
	pid_t pid;
	struct latt_process *process; // NULL until it has been opened.
	bool owns_process;
	char *exe;
	bool gone;
	size_t our_threads; // Only they load the agent and tools.

	// Its place in the kernel. Until it has one, only `fate` shows an exec or exit.
	bool tracked;
	struct fate fate;
	struct watch_layout layout;
	int64_t born_ns;
	uint32_t passes, execs; // Those that we have read.

	// Through a broker, the kernel is quiet after an exec or a change of credentials.
	bool was_quiet;		// Since its last replay.
	uint32_t hushes;	// As in its state, when our rights were last checked.
	uint32_t quiet_births;	// Likewise.
	uint32_t untold_births; // Those of them that no replay has found.

	struct descriptors probes;
	enum route route;
	pid_t anchor; // The thread that the probes belong to, or 0.
	bool needs_probes;
	uint32_t passes_checked;
	struct latt_error *why_no_probes;

	struct loader loader; // Its `process` is NULL until it has been read.
	enum thread_source thread_source;
	struct picture picture;
	uint64_t load_count; // The loader's, as far as events account for it.
	bool counts_gaps;    // Whether that is known.

	enum due due;
	int64_t due_since_ns;
	bool newborn; // The program began with one thread, and we have had a record of each since.
	int64_t newborn_ns;
	enum {
		TELL_LIVE,
		TELL_AS_REPLAY,
		TELL_NOTHING
	} telling;
	struct threads roll;
	uint64_t roll_drains; // The context's, when that was called.
	size_t held_count;
	struct watch_task *held; // Until the replay has ended.

	size_t child_count, new_child_count;
	pid_t *children;     // As last listed.
	pid_t *new_children; // Told of, and waiting to become members.
};

// `process` may be NULL; otherwise it stays the caller's.
struct member *member_create(struct watch_context *context, pid_t pid,
			     struct latt_process *process);
void member_destroy(struct member *member);

// For a child that the kernel has added. `parent` is NULL if we missed its birth.
void member_adopt(struct member *member, const struct member *parent,
		  const struct watch_task *fork);

void member_tell(struct member *member, const struct latt_event *event);

// Raises `due`, and asks the kernel for a pass that describes every library.
void member_want_picture(struct member *member, enum due due);

// A picture that is ready in `member->picture`.
struct settlement {
	int64_t taken_ns;
	bool on_time;	       // What has changed did so at that moment.
	uint64_t load_count;   // 0 if unknown.
	uint64_t main_pthread; // Likewise.
	const char *gap;       // Why it is not the whole truth, or NULL.
};
void member_settle(struct member *member, const struct settlement *settlement);
// Ends a replay that is due, for which there will be no picture.
void member_give_up(struct member *member, int64_t time_ns, const char *reason);

// Any record of the process's, in order.
void member_take_record(struct member *member, const struct watch_record *record);

// Has our rights checked again, and what happened meanwhile told as another replay.
void member_on_hush(struct member *member);
// Goes on without the kernel's records.
void member_untrack(struct member *member);

// For an exit that the kernel has seen. `status` may be WATCH_NO_STATUS.
struct latt_event member_exit_event(const struct member *member, int64_t time_ns, int status);

// `exe` is NULL if unknown.
void member_on_exec(struct member *member, int64_t time_ns, const char *exe);
void member_on_exit(struct member *member, const struct latt_event *event);
// Ends its watch.
void member_leave(struct member *member);
