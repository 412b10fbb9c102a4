// Failures, and the parts that several replies share.
#pragma once

#include <lateattach/lateattach.h>

#include "daemon/service/service.h"

// A reply that so far holds the process's id.
struct json_object *reply_create(const struct latt_process *process);
__attribute__((format(printf, 2, 3))) struct json_object *reply_failure(enum latt_error_code code,
									const char *format, ...);
__attribute__((format(printf, 2, 3))) struct json_object *
reply_named_failure(const char *name, const char *format, ...);
struct json_object *reply_no_stream(int64_t id);
const char *reply_error_name(enum latt_error_code code);
bool reply_failed_with(struct json_object *reply, enum latt_error_code code);
// Appends to a list that is called `incomplete`.
void reply_add_gap(struct json_object *list, const char *part, const char *reason);
// Makes the reply's `incomplete`.
void reply_add_gaps(struct json_object *reply, const struct latt_gap *const *gaps, size_t count);
// Appends to a reply of Doctor.
void reply_add_check(struct json_object *reply, const struct latt_check *check);
// Destroys the error.
struct json_object *reply_from_error(struct latt_error *error);
struct json_object *json_from_origin(const struct latt_origin *origin);
