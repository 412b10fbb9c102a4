// Time, and waiting by polling for what the kernel cannot wake us for.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proto/macros.h"

// How long a call waits for a target, unless its caller says.
#define DEFAULT_TIMEOUT_MS 5000

int64_t clock_now_ns(void);
int64_t clock_calendar_ns(void);	// Since 1970.
int64_t clock_read_ns(clockid_t clock); // 0 if it is that of a thread that has gone.
void clock_sleep_ns(int64_t duration_ns);

struct backoff {
	int64_t start_ns, deadline_ns;
};

struct backoff backoff_start(int64_t timeout_ns);

// Pauses for a small share of the time waited so far. Returns false once the deadline has passed.
bool backoff_pause(const struct backoff *backoff);
