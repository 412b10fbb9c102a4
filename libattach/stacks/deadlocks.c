// Cycles among threads that wait for one another. Each waits for at most one, so a walk from any
// thread meets at most one cycle.
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/stacks/survey.h"

#define NONE SIZE_MAX
// A thread that we have stopped takes a moment to get back into its wait.
#define PATIENCE_NS (100 * NS_PER_MS)

struct node {
	pid_t tid;
	size_t index;
};

static int compare_tids(const void *a, const void *b)
{
	return ((const struct node *)a)->tid - ((const struct node *)b)->tid;
}

// For each thread, the index of the one that it is stuck on. To be freed.
static size_t *find_edges(size_t count, const struct latt_stack *stacks, const bool *stuck)
{
	AUTO_FREE struct node *nodes = calloc(count, sizeof(*nodes));
	size_t *edges = nodes ? calloc(count, sizeof(*edges)) : NULL;
	if (!edges)
		return NULL;
	for (size_t i = 0; i < count; i++)
		nodes[i] = (struct node){ stacks[i].tid, i };
	qsort(nodes, count, sizeof(*nodes), compare_tids);
	for (size_t i = 0; i < count; i++) {
		const struct node key = { stuck[i] ? (pid_t)stacks[i].wait->owner : 0 };
		const struct node *owner =
			bsearch(&key, nodes, count, sizeof(*nodes), compare_tids);
		edges[i] = owner ? owner->index : NONE;
	}
	return edges;
}

static bool waits_as_before(struct survey *survey, const struct capture *capture,
			    const struct latt_stack *stack)
{
	struct capture now = *capture;
	struct latt_stack again = *stack;
	if (!activity_read(survey->process, now.tid, &now.activity))
		return false;
	capture_read_futex(survey, &now);
	return describe_wait(survey, &now, &again) && again.wait->address == stack->wait->address &&
	       again.wait->owner == stack->wait->owner;
}

// Their stacks are from different moments, and in busy code that can look like a cycle. It is one
// if all its waits are there at once, while none of its threads runs.
static bool holds_now(struct survey *survey, const struct latt_stack *stacks, const size_t *members,
		      size_t count)
{
	uint64_t before = 0, after = 0;
	FOR_EACH (member, members, count)
		before += task_run_mark(survey->process, stacks[*member].tid);
	FOR_EACH (member, members, count)
		if (!waits_as_before(survey, &survey->captures[*member], &stacks[*member]))
			return false;
	FOR_EACH (member, members, count)
		after += task_run_mark(survey->process, stacks[*member].tid);
	return before == after;
}

static const struct latt_deadlock *confirm(struct survey *survey, const struct latt_stack *stacks,
					   const size_t *members, size_t count)
{
	struct backoff backoff = backoff_start(survey->result->hold_ns ? PATIENCE_NS : 0);
	while (!holds_now(survey, stacks, members, count))
		if (!backoff_pause(&backoff))
			return NULL;
	pid_t *tids = POOL_ARRAY(survey->pool, pid_t, count);
	for (size_t i = 0; tids && i < count; i++)
		tids[i] = stacks[members[i]].tid;
	return pool_copy(survey->pool, &(struct latt_deadlock){ count, tids },
			 sizeof(struct latt_deadlock));
}

void find_deadlocks(struct survey *survey, const struct latt_stack *stacks, const bool *stuck)
{
	size_t count = survey->count;
	AUTO_FREE size_t *edges = find_edges(count, stacks, stuck);
	AUTO_FREE size_t *walks = calloc(count, sizeof(size_t)); // 1 + where its first walk began.
	AUTO_FREE size_t *members = calloc(count, sizeof(size_t));
	const struct latt_deadlock **list =
		POOL_ARRAY(survey->pool, const struct latt_deadlock *, count);
	survey->result->deadlocks = list;
	if (!edges || !walks || !members || !list) {
		survey->pool->failed = true;
		return;
	}
	for (size_t start = 0; start < count; start++) {
		size_t at = start, length = 0;
		for (; at != NONE && !walks[at]; at = edges[at])
			walks[at] = start + 1;
		if (at == NONE || walks[at] != start + 1)
			continue;
		do {
			members[length++] = at;
			at = edges[at];
		} while (at != members[0]);
		const struct latt_deadlock *deadlock = confirm(survey, stacks, members, length);
		if (deadlock)
			list[survey->result->deadlock_count++] = deadlock;
	}
}
