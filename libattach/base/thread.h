// Threads of the library's own.
#pragma once

#include <pthread.h>

#include "libattach/base/error.h"

// The thread has all signals blocked, so that it takes none of the caller's.
struct latt_error *thread_create(void *(*start)(void *), void *argument, pthread_t *ret);
