// What has been tried on which process. It keeps rules from loading again and again into one that
// refuses, or from which somebody has removed their tools.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

struct attempts {
	struct attempt *list;
	size_t count, count_to_prune_at;
	sd_event_source *timer;
	void (*retry)(void *context, pid_t pid);
	void *context;
};

// Returns false if out of memory. It must be deinitialised even so.
bool attempts_init(struct attempts *attempts, sd_event *event,
		   void (*retry)(void *context, pid_t pid), void *context);
void attempts_deinit(struct attempts *attempts);

// `what` stands for all that bears on the outcome. It may be tried if that has changed, or if a
// retry is due.
bool attempts_allow(const struct attempts *attempts, pid_t pid, uint64_t what);
// Returns false if out of memory.
bool attempts_note(struct attempts *attempts, pid_t pid, uint64_t what);

// The last one failed for a cause that may pass. Has `retry` called later, up to a few times.
void attempts_retry_later(struct attempts *attempts, pid_t pid);

void attempts_forget(struct attempts *attempts, pid_t pid);
void attempts_forget_all(struct attempts *attempts);
