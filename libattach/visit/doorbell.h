// Waking a thread of ours in a target. The kernel does so too when we die.
#pragma once

#include "libattach/process/process.h"

struct doorbell {
	pid_t pid, tid;
	int pipe[2];
};

#define DOORBELL_UNSET ((struct doorbell){ .pipe = { -1, -1 } })

// Fails if the signal could harm the process.
struct latt_error *doorbell_init(struct doorbell *doorbell, const struct latt_process *process,
				 pid_t tid);
void doorbell_deinit(struct doorbell *doorbell);

// The caller has just seen that the thread is still there.
void doorbell_ring(const struct doorbell *doorbell);
