// What a node is to do. It travels as one word that no shell would change, since a launcher need
// not pass its input on, and may hand its arguments to a shell.
#pragma once

#include "profile/buffer.h"

// The lines that the front may write to the nodes' input.
#define ORDER_GO "go"
#define ORDER_STOP "stop"

enum order_task {
	TASK_RUN = 'r',	 // The command. `detail` may narrow it to the pids of each host, as JSON.
	TASK_LIST = 'l', // What it selects.
	TASK_CALL = 'c', // For a shell: `detail` is {"host", "verb", "request"}.
};

struct order {
	const char *version;   // If it is not the node's own, the rest is not read.
	const char *directory; // The working one.
	enum order_task task;
	const char *detail;
	bool is_own_launcher; // Unlike a scheduler, it may not heed --host or pass input on.
	int beat_ms;	      // How often to show that it lives.
	int argc;
	char **argv; // The command line, from the verb on.

	struct buffer storage; // Of one that was read.
};

// To be freed.
char *order_write(const struct order *order);
// Returns false if it is none, or of another version. Deinit it in any case.
bool order_read(const char *word, const char *version, struct order *ret);
void order_deinit(struct order *order);
