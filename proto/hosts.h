// Lists of hosts, as schedulers write them: "login,node[01-04,07],gpu*".
#pragma once

#include <stdbool.h>

bool hosts_list_is_valid(const char *list);
// A name in the list may lack the host's domain. `list` is valid.
bool hosts_contain(const char *list, const char *host);

// Calls `take` with each name, in order; * is not special here. Returns false if it is no such
// list, or as soon as `take` does.
bool hosts_each(const char *list, bool (*take)(void *context, const char *name), void *context);
