// Being followed: a new child, or a thread that is about to call exec, posts a notice on the board
// and waits for the engine. All but the first two calls run in children too.
#pragma once

#include "agent/tools/attachments.h"

// With the channel's memfd still open. Returns false if it has failed the request.
bool follow_begin(struct attachment *attachment);
// Does nothing unless it is the attachment that follows.
void follow_end(const struct attachment *attachment);

struct ticket {
	struct channel *channel;
	struct notice *notice; // NULL if nobody is to be told.
	uint32_t word;
};

// Before a fork, so that the engine awaits the child even if the parent exits at once.
struct ticket follow_reserve(void);
void follow_cancel(struct ticket ticket);
void follow_in_child(struct ticket ticket);

// Stands in for the system call in glibc's execve.
long on_execve(const char *path, char *const *argv, char *const *environment);
