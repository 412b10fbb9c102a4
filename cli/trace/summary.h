// What `report` says of a trace: counts by kind, times by function and kernel, and queues' use.
#pragma once

#include "proto/json.h"

struct summary;

struct summary *summary_create(void);
void summary_destroy(struct summary *summary);
void summary_add(struct summary *summary, const struct latt_event *event);
// The caller's to release. docs/traces.md has its keys.
struct json_object *summary_json(const struct summary *summary);
