// Lists of hosts as schedulers write them: "login,n[01-04,7]", "r[1-2]n[1-8]".
#pragma once

#include "proto/json.h"

// The names in their order, to be released. NULL if it is no such list, or names more than `limit`.
struct json_object *hostlist_expand(const char *text, size_t limit);
