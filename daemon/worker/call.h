// Carrying out one of the hub's orders, on a thread of its own.
#pragma once

#include "proto/json.h"

// Takes both. `client` may be -1.
void call_begin(struct json_object *order, int client);
