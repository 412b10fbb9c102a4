// A list of hosts (proto/hosts.h) as a JSON array.
#pragma once

#include "proto/json.h"

// The names in their order, to be released. NULL if it is no such list, or names more than `limit`.
struct json_object *hostlist_expand(const char *text, size_t limit);
