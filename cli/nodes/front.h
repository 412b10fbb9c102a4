// The half of a command that stays with the user, while a launcher runs the other on each node.
#pragma once

#include "cli/nodes/launcher.h"
#include "cli/nodes/order.h"
#include "cli/nodes/roster.h"

struct front;

// Gives the nodes that task. With a scheduler it returns once they have all been told to begin, or
// been given up. `launcher` must outlive it.
struct front *front_open(const struct command *command, const struct launcher *launcher,
			 enum order_task task, struct json_object *detail);

// It is readable when front_next() has work to do.
int front_fd(const struct front *front);
// The next line of any node's JSON, to be released; or NULL if there is none yet. What the nodes
// have to say besides goes to standard error.
struct json_object *front_next(struct front *front, struct node **node_ret);
// Likewise, but it waits. NULL once the front has ended.
struct json_object *front_wait(struct front *front, struct node **node_ret);
// Takes nothing more from a node whose result is of no use.
void front_reject(struct front *front, struct node *node, const char *fault);
// As Ctrl-C would, on each node.
void front_stop(struct front *front);
bool front_has_ended(const struct front *front);

// The nodes that are known to have failed, each as {"pid": null, "origin", "reason"}. The list is
// the front's, and grows until front_close() returns.
struct json_object *front_failures(const struct front *front);

// Ends the launcher, and frees the front. Returns EXIT_USAGE if every node has refused the command,
// and EXIT_SOME_FAILED if one has said that its result is not whole.
enum exit_status front_close(struct front *front);
