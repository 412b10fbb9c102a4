// What a method is given, once its request has been checked and its process opened.
#pragma once

#include <lateattach/lateattach.h>

#include "daemon/service/service.h"

struct call {
	struct json_object *request;
	struct latt_process *process;  // A method that keeps it sets this to NULL.
	struct latt_opts opts;	       // The timeout and the flags that the request names.
	struct service_stream *stream; // Set by a method whose reply is followed by events.
	bool is_only_printed;	       // So the reply may hold what json_defer() makes.
};

struct json_object *method_ps(struct call *call);
struct json_object *method_inspect(struct call *call);
struct json_object *method_stacks(struct call *call);
struct json_object *method_print(struct call *call);
struct json_object *method_bindings(struct call *call);
struct json_object *method_probes(struct call *call);
struct json_object *method_doctor(struct call *call);
struct json_object *method_load(struct call *call);
struct json_object *method_attach(struct call *call);
struct json_object *method_detach(struct call *call);
struct json_object *method_watch(struct call *call);
struct json_object *method_profile(struct call *call);
struct json_object *method_profile_calls(struct call *call);
struct json_object *method_heap(struct call *call);
struct json_object *method_io(struct call *call);
struct json_object *method_locks(struct call *call);
struct json_object *method_flat(struct call *call);
struct json_object *method_callers(struct call *call);
struct json_object *method_callees(struct call *call);

// Opens a request's `pid`, if that still has its `birth`. Returns a failure, or NULL.
struct json_object *method_open_process(struct json_object *request, struct latt_process **ret);

// The kinds of event that a request's `events` leaves out. Returns a failure, or NULL.
struct schema_kinds;
struct json_object *watch_read_unwanted(struct json_object *request, struct schema_kinds *ret);

// Makes the attachment, which it takes, the call's stream; and returns the beginning of the reply.
// `if_stopped` is the stream's `ended_by` unless the process's fate ends it.
struct json_object *stream_begin(struct call *call, struct latt_attachment *attachment,
				 const char *if_stopped);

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

// For a reply of Stacks that has its `incomplete`. It may take a fifth of a second.
void reply_add_stuck_queues(struct json_object *reply, struct latt_process *process,
			    const struct latt_stacks *stacks);
void reply_describe_queue(struct json_object *object, const struct latt_gpu_queue *queue);
struct json_object *json_from_origin(const struct latt_origin *origin);
struct json_object *json_from_gpu(const struct latt_gpu *gpu);
