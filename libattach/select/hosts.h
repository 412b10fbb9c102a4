// Lists of hosts, as schedulers write them: "login,node[01-04,07],gpu*".
#pragma once

#include <stdbool.h>

bool hosts_list_is_valid(const char *list);
// A name in the list may lack the host's domain. `list` is valid.
bool hosts_contain(const char *list, const char *host);
