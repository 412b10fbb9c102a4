// `report --by LABEL`: a task for each value of a label, when it was recorded, and when none was.
#pragma once

#include "cli/command.h"

struct timeline;

// For the command's --by.
struct timeline *timeline_create(const struct command *command);
void timeline_destroy(struct timeline *timeline);
const char *timeline_key(const struct timeline *timeline);

// A `value` is NULL for what lacks the label. A span is one process's, in time since 1970.
void timeline_add_span(struct timeline *timeline, const char *value, int64_t start_ns,
		       int64_t end_ns);
void timeline_add_amount(struct timeline *timeline, const char *value, int64_t amount);
// What the amounts are of.
void timeline_set_type(struct timeline *timeline, const char *type, const char *unit);
// A label that there is, for the message if ours is not.
void timeline_offer_key(struct timeline *timeline, const char *key);

// Once. `incomplete` is a reply's, or NULL. It reports failure.
enum exit_status timeline_present(struct timeline *timeline, struct json_object *incomplete,
				  struct output *output);
