// The engine's end of a mailbox: a line to the one thread of ours that serves it.
#pragma once

#include "libattach/visit/doorbell.h"
#include "proto/mailbox.h"

struct line {
	struct latt_process *process;
	uint64_t mailbox;
	pid_t inner_tid;
	struct doorbell doorbell; // It has the thread's id as we see it.
	uint64_t visit;
	uint32_t timeout_ms;
	struct mailbox_reply reply; // The last one. Its text ends in a NUL.
};

struct line_request {
	enum mailbox_op op;
	uint32_t flags;
	uint64_t argument;
	const void *text; // NULL for none.
	size_t text_size; // 0 for a string.
};

enum line_outcome {
	LINE_ANSWERED,
	LINE_GONE,	 // The thread has left, or the process has.
	LINE_UNHEARD,	 // The thread does not run, so the request was withdrawn.
	LINE_UNFINISHED, // It is still at it.
};

void line_init(struct line *line, struct latt_process *process, uint32_t timeout_ms);
void line_deinit(struct line *line);

// To the thread that serves the mailbox now. If there is none, `inner_tid` is left 0.
struct latt_error *line_connect(struct line *line, uint64_t mailbox);

// Leaves a request for the thread, and returns its token; 0 if the process has gone.
uint64_t line_post(struct line *line, const struct line_request *request);
enum line_outcome line_call(struct line *line, const struct line_request *request);

// NULL only for an answer that is no failure.
struct latt_error *line_explain(const struct line *line, enum line_outcome outcome);

// Wakes the thread, if it still serves the mailbox.
void line_ring(const struct line *line);

// Why the thread cannot run, or NULL if nothing is known to keep it.
struct latt_error *line_check_runnable(const struct line *line);
// Returns false if the thread is still there after the timeout.
bool line_wait_for_exit(const struct line *line);
