// The processes of one watch: the one that was named and, if asked for, its descendants.
#pragma once

#include "libattach/watch/member.h"

struct family {
	struct watch_context *context;
	pid_t root;
	size_t count;
	struct member **members;
	uint64_t lost_told;
};

void family_deinit(struct family *family);

// Returns NULL, having told of the loss, if there is no memory.
struct member *family_add(struct family *family, pid_t pid, struct latt_process *process);
struct member *family_find(const struct family *family, pid_t pid);

void family_take_record(struct family *family, const struct watch_record *record);

// Once the ring is empty: if records were dropped, says so and starts afresh from how things are.
void family_recover(struct family *family);

// Goes on with snapshots, from another replay.
void family_leave_kernel(struct family *family);

// Attends each member, takes in new children, and lets go of those that have gone.
void family_attend(struct family *family, bool periodic);
