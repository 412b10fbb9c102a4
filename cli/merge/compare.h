// What has changed from one merged view to another.
#pragma once

#include "proto/json.h"

// Both are from merger_finish(), and of one kind. Returns {"compared", "groups"}, to be released.
struct json_object *merged_compare(struct json_object *before, struct json_object *after);
