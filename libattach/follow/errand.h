// One errand of a follower: starting the tools in a new child, or in a new program. Each has a
// thread, since it waits for its process.
#pragma once

#include <pthread.h>

#include "libattach/attachment/attachment.h"
#include "proto/board.h"

// What all errands of one follower share.
struct mission {
	size_t tool_count;
	char *tools[MAX_TOOLS];
	struct latt_opts opts;
	int eventfd; // Added to when one is done.
	_Atomic bool cancelled;
};

struct errand {
	struct mission *mission;
	pid_t origin;	       // Whose board it is.
	struct notice *notice; // NULL for an exec that has happened unannounced.
	uint64_t token;
	uint32_t word;
	struct notice copy;
	bool origin_is_nested, has_thread;
	pthread_t thread;

	// The results.
	_Atomic bool done;
	pid_t pid; // 0 if who posted the notice was not found.
	bool ran;  // It ran another program, or was left to.
	char *exe; // NULL if it was left to.
	struct latt_process *process;
	struct latt_attachment *attachment;
	struct latt_error *error;
};

// The notice must have been taken. It is freed in any case.
void errand_start(struct errand *errand);
// Waits until it is done, and frees the results that are still there.
void errand_deinit(struct errand *errand);
