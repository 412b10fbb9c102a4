// Keeping each process's tools as the rules would have them.
#pragma once

#include "daemon/hub/orders.h"

// Reads the rules, and sets `hub->rules`. `directory` is NULL for none, and must outlive them.
// The streams of an earlier daemon must be on the hub's list by now. Returns false, having said
// why.
bool rules_start(struct hub *hub, const char *directory);
void rules_stop(struct hub *hub);

// If any file is bad, all stays as it is.
void rules_reload(struct hub *hub);

// For --check: reports on the files, and returns whether all are good.
bool rules_check(const char *directory, bool must_exist);

// A rule's stream for that process has opened or gone.
void rules_take_change(struct hub *hub, pid_t pid);
// A rule's order has failed, with the error of that name.
void rules_take_failure(const struct order *order, const char *error);
