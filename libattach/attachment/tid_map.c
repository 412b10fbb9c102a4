#include "libattach/attachment/tid_map.h"

#include <search.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"
#include "proto/macros.h"
#include "proto/schema.h"

#define HIGHEST_TID (1 << 22)

struct pair {
	pid_t inner, outer; // The first is the key.
};

static struct pair *find(const struct tid_map *map, pid_t inner)
{
	struct pair *const *node = tfind(&(struct pair){ inner }, &map->tree, array_compare_ints);
	return node ? *node : NULL;
}

static void remember(struct tid_map *map, struct pair pair)
{
	struct pair *known = find(map, pair.inner);
	struct pair *kept = known || !pair.outer ? known : malloc(sizeof(*kept));
	if (!kept)
		return;
	*kept = pair;
	if (!known && !tsearch(kept, &map->tree, array_compare_ints))
		free(kept);
}

// One pass now, since before Linux 6.11 each look-up is a search through all threads.
void tid_map_init(struct tid_map *map, const struct latt_process *process)
{
	*map = (struct tid_map){ process };
	size_t count = 0;
	AUTO_FREE pid_t *tids = process->nested ? tasks_list(process, &count) : NULL;
	FOR_EACH (tid, tids, count)
		remember(map, (struct pair){ task_inner_tid(process, *tid), *tid });
}

void tid_map_deinit(struct tid_map *map)
{
	tdestroy(map->tree, free);
	map->tree = NULL;
}

static pid_t look_up(struct tid_map *map, pid_t inner, const struct latt_event *event)
{
	const struct pair *known = find(map, inner);
	// Only a thread that starts now can have taken an earlier one's number.
	if (known && (event->kind != LATT_EVENT_THREAD_START || event->replayed ||
		      task_inner_tid(map->process, known->outer) == inner))
		return known->outer;
	pid_t outer = task_outer_tid(map->process, inner);
	remember(map, (struct pair){ inner, outer });
	return outer;
}

static int64_t *tid_in(struct latt_event *event)
{
	const struct schema_event *schema = &schema_events[event->kind];
	for (const struct schema_field *field = schema->fields; field->name; field++)
		if (strcmp(field->name, "tid") == 0)
			return (int64_t *)((char *)event + field->offset);
	return NULL;
}

void tid_map_translate(struct tid_map *map, struct latt_event *event)
{
	if (map->process->nested && event->kind == LATT_EVENT_PROCESS_FORK) {
		pid_t child = task_outer_child(map->process, (pid_t)event->process_fork.child);
		event->process_fork.child = child ? child : LATT_UNKNOWN;
	}
	int64_t *tid = map->process->nested ? tid_in(event) : NULL;
	if (!tid)
		return;
	pid_t outer = *tid > 0 && *tid <= HIGHEST_TID ? look_up(map, (pid_t)*tid, event) : 0;
	*tid = outer ? outer : LATT_UNKNOWN;
}
