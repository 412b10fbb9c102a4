// The record that carries a process's labels, as its fields.
#pragma once

#include "proto/json.h"

#define LABELS_SENDER "lateattach"
#define LABELS_RECORD "labels"

// An object of texts, to be released; or NULL if the event is not such a record.
struct json_object *labels_of_event(const struct latt_event *event);
struct json_object *labels_of_json(struct json_object *event);
