#include "daemon/rules/attempts.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "libattach/base/array.h"
#include "proto/macros.h"

#define MAX_RETRIES 5
#define FIRST_PAUSE_US 1000000ULL // Each is four times the last.
#define NEVER UINT64_MAX
#define FEWEST_TO_PRUNE 64

struct attempt {
	pid_t pid;
	uint64_t what;
	unsigned int retries;
	uint64_t retry_us;
	bool is_due;
};

static void set_timer(struct attempts *attempts)
{
	uint64_t next_us = NEVER;
	FOR_EACH (attempt, attempts->list, attempts->count)
		next_us = LESSER(next_us, attempt->retry_us);
	sd_event_source_set_time(attempts->timer, next_us);
	sd_event_source_set_enabled(attempts->timer,
				    next_us == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *timer, uint64_t time_us, void *context)
{
	struct attempts *attempts = context;
	FOR_EACH (attempt, attempts->list, attempts->count) {
		if (attempt->retry_us > time_us)
			continue;
		attempt->retry_us = NEVER;
		attempt->is_due = true;
		attempts->retry(attempts->context, attempt->pid);
	}
	set_timer(attempts);
	return 0;
}

bool attempts_init(struct attempts *attempts, sd_event *event,
		   void (*retry)(void *context, pid_t pid), void *context)
{
	*attempts = (struct attempts){ .retry = retry, .context = context };
	return sd_event_add_time(event, &attempts->timer, CLOCK_MONOTONIC, NEVER, 0, on_timer,
				 attempts) >= 0;
}

void attempts_deinit(struct attempts *attempts)
{
	sd_event_source_disable_unref(attempts->timer);
	free(attempts->list);
}

static struct attempt *find(const struct attempts *attempts, pid_t pid)
{
	FOR_EACH (attempt, attempts->list, attempts->count)
		if (attempt->pid == pid)
			return attempt;
	return NULL;
}

bool attempts_allow(const struct attempts *attempts, pid_t pid, uint64_t what)
{
	const struct attempt *attempt = find(attempts, pid);
	return !attempt || attempt->what != what || attempt->is_due;
}

// Exits are not announced to us, so those that have gone are dropped each time the list doubles.
static void prune(struct attempts *attempts)
{
	if (attempts->count < GREATER(attempts->count_to_prune_at, FEWEST_TO_PRUNE))
		return;
	for (size_t i = attempts->count; i--;)
		if (kill(attempts->list[i].pid, 0) < 0 && errno == ESRCH)
			attempts->list[i] = attempts->list[--attempts->count];
	attempts->count_to_prune_at = 2 * attempts->count;
}

bool attempts_note(struct attempts *attempts, pid_t pid, uint64_t what)
{
	prune(attempts);
	struct attempt *attempt = find(attempts, pid);
	unsigned int retries = attempt && attempt->what == what ? attempt->retries + 1 : 0;
	if (!attempt)
		attempt = ARRAY_APPEND(attempts->list, attempts->count);
	if (attempt)
		*attempt = (struct attempt){ pid, what, retries, NEVER };
	return attempt;
}

void attempts_retry_later(struct attempts *attempts, pid_t pid)
{
	struct attempt *attempt = find(attempts, pid);
	if (!attempt || attempt->retries >= MAX_RETRIES)
		return;
	uint64_t now_us = 0;
	sd_event_now(sd_event_source_get_event(attempts->timer), CLOCK_MONOTONIC, &now_us);
	attempt->retry_us = now_us + (FIRST_PAUSE_US << 2 * attempt->retries);
	set_timer(attempts);
}

void attempts_forget(struct attempts *attempts, pid_t pid)
{
	struct attempt *attempt = find(attempts, pid);
	if (attempt)
		*attempt = attempts->list[--attempts->count];
}

void attempts_forget_all(struct attempts *attempts)
{
	attempts->count = 0;
	set_timer(attempts);
}
