// What a node's worker does. Its results are lines of JSON on standard output.
//
// A verb with one reply prints that. One that streams prints {"begun": true}, its events, and the
// reply of its joined stream. A node on which nothing is selected prints a reply that lists none.
#pragma once

#include "cli/command.h"
#include "cli/nodes/order.h"

// The name by which the front knows this node.
const char *task_host(const struct order *order);

enum exit_status task_do(const struct order *order);
