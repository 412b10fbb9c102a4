// A process of ours with a pipe for each standard descriptor: a launcher, or a node's worker.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "profile/buffer.h"

struct child {
	pid_t pid;
	int input, output, errors; // None of them blocks. -1 once it is closed.
};

// As fork(), but it exits on failure. The child has a session of its own, so a Ctrl-C is for us to
// pass on; and it gets SIGTERM when we die.
pid_t child_fork(struct child *ret);
// It takes `words` from PATH. If that fails it says so and exits, as a shell would.
void child_start(char *const *words, struct child *ret);

// Appends what has come from one of its pipes, and closes that at its end. Returns how much.
size_t child_read(int *fd, struct buffer *ret);

void child_hang_up(struct child *child);
// Ends its input, gives it that long to exit, and then ends it and its group. Returns its status
// as a shell has it.
int child_finish(struct child *child, int64_t patience_ms);
