// Three deadlocks, a thread that waits for one of them, and a cycle that a timeout would end.
#include <time.h>

#include "named.h"

static pthread_mutex_t locks[6];
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t all_hold;
static pthread_t joined;

struct step {
	enum {
		NOTHING,
		LOCK,
		TIMED_LOCK,
		WRITE_LOCK,
		JOIN
	} action;
	int lock;
};

static struct part {
	const char *name;
	struct step first, second;
} parts[] = {
	{ "ring-3", { NOTHING }, { WRITE_LOCK } },   { "ring-2", { LOCK, 2 }, { JOIN } },
	{ "ring-1", { WRITE_LOCK }, { LOCK, 2 } },   { "left", { LOCK, 0 }, { LOCK, 1 } },
	{ "right", { LOCK, 1 }, { LOCK, 0 } },	     { "bystander", { NOTHING }, { LOCK, 0 } },
	{ "itself", { LOCK, 3 }, { LOCK, 3 } },	     { "patient", { LOCK, 4 }, { LOCK, 5 } },
	{ "timed", { LOCK, 5 }, { TIMED_LOCK, 4 } },
};
#define PART_COUNT (sizeof(parts) / sizeof(*parts))

static void take(struct step step)
{
	if (step.action == LOCK)
		pthread_mutex_lock(&locks[step.lock]);
	else if (step.action == TIMED_LOCK)
		pthread_mutex_timedlock(&locks[step.lock], &(struct timespec){ time(NULL) + 3600 });
	else if (step.action == WRITE_LOCK)
		pthread_rwlock_wrlock(&shared);
	else if (step.action == JOIN)
		pthread_join(joined, NULL);
}

static void *play(void *argument)
{
	const struct part *part = argument;
	take(part->first);
	pthread_barrier_wait(&all_hold);
	take(part->second);
	return NULL;
}

int main(void)
{
	target_begin();
	CHECK(pthread_barrier_init(&all_hold, NULL, PART_COUNT + 1) == 0);
	joined = start_named(parts[0].name, play, parts);
	for (size_t i = 1; i < PART_COUNT; i++)
		start_named(parts[i].name, play, &parts[i]);
	pthread_barrier_wait(&all_hold);
	return serve();
}
