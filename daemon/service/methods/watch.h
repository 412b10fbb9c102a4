// What a daemon needs to share one Watch among clients that want different events.
#pragma once

#include "proto/json.h"
#include "proto/schema.h"

// The kinds of event that a request's `events` leaves out. Returns a failure, or NULL.
struct json_object *watch_read_unwanted(struct json_object *request, struct schema_kinds *ret);
