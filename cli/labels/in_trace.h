// Labels in events that come from several places, such as files or nodes.
#pragma once

#include "cli/labels/timeline.h"

// The processes of those events. Two on different hosts may have one id, so the later gets a number
// above all that Linux gives out, and its labels then have its own as `pid`.
struct cast;

// `timeline` may be NULL. Else it gets each process's events and span, at the latest on
// destruction.
struct cast *cast_create(struct timeline *timeline, int64_t epoch_offset_ns);
void cast_destroy(struct cast *cast);

// Changes the event in place; what it then points to lasts until the next call. `place` is any
// number for where the event has come from.
void cast_take(struct cast *cast, size_t place, struct latt_event *event);
