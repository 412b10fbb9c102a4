// A worker: the process that serves one identity's calls on one target, with no more rights than
// that.
#pragma once

#include <pthread.h>

#include "proto/json.h"

// Serves until the hub goes, and never returns.
_Noreturn void worker_main(void);

// Guards every stream and feed. It is never held while a client or the target is waited for.
extern pthread_mutex_t worker_lock;
extern pid_t worker_target;
extern bool worker_is_for_rule;

// Takes the message.
void worker_tell_hub(struct json_object *message);

// A failure if we may no longer trace the target, or NULL. What it did before it ended stays
// readable.
struct json_object *worker_check_rights(void);

// A failed allocation ends the worker, which the hub reports and the target survives.
void *worker_allocate(size_t size);
int worker_make_eventfd(void);
void worker_start_thread(void *(*start)(void *), void *argument);
