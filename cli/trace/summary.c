#include "cli/trace/summary.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/message.h"
#include "cli/trace/fields.h"
#include "proto/macros.h"

struct tally {
	int64_t count, returned, total_ns, longest_ns;
};

// A row of one of the tables.
struct row {
	enum latt_event_kind kind;
	const char *name; // Its own copy, or NULL.
	int64_t pid, queue;

	struct tally seen;
	struct tally
		told; // By the `calls` tool's summary, which includes calls whose events were lost.
	int64_t dispatches, agent, busy_until_ns;
};

struct summary {
	int64_t events, lost, start_ns, end_ns;
	int64_t kinds[SCHEMA_KIND_LIMIT];
	void *spans, *queues, *processes; // Trees of rows.
};

struct summary *summary_create(void)
{
	struct summary *summary = allocate(sizeof(*summary));
	summary->start_ns = LATT_UNKNOWN;
	return summary;
}

static void destroy_row(void *row)
{
	free((void *)((struct row *)row)->name);
	free(row);
}

void summary_destroy(struct summary *summary)
{
	tdestroy(summary->spans, destroy_row);
	tdestroy(summary->queues, destroy_row);
	tdestroy(summary->processes, destroy_row);
	free(summary);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(a->kind, b->kind) ?: COMPARE(a->pid, b->pid);
	order = order ?: COMPARE(a->queue, b->queue);
	return order ?: strcmp(a->name ?: "", b->name ?: "");
}

static struct row *find_row(void **tree, struct row key)
{
	struct row *const *node = tfind(&key, tree, compare_rows);
	if (node)
		return *node;
	struct row *row = allocate(sizeof(*row));
	*row = key;
	row->agent = LATT_UNKNOWN;
	if ((key.name && !(row->name = strdup(key.name))) || !tsearch(row, tree, compare_rows))
		message_out_of_memory();
	return row;
}

// A file can hold any numbers, so sums stop at a limit, and what is negative counts as unknown.
static void increase(int64_t *sum, int64_t amount)
{
	*sum = fields_clamp_time(*sum + fields_clamp_time(amount));
}

static void add_to_tally(struct tally *tally, struct tally more)
{
	increase(&tally->count, more.count);
	increase(&tally->returned, more.returned);
	increase(&tally->total_ns, more.total_ns);
	tally->longest_ns = GREATER(tally->longest_ns, more.longest_ns);
}

static void add_told_calls(struct summary *summary, const struct latt_event *event)
{
	const struct latt_field *first = event->record.fields;
	if (!event->tool || strcmp(event->tool, "calls") != 0 || !event->record.name ||
	    strcmp(event->record.name, "summary") != 0 || !event->record.field_count ||
	    first->type != LATT_FIELD_STRING)
		return;
	struct row key = { LATT_EVENT_CALL, first->string, event->pid };
	add_to_tally(&find_row(&summary->spans, key)->told,
		     (struct tally){ fields_number(event, "count"),
				     fields_number(event, "returned"),
				     fields_number(event, "total_ns"),
				     fields_number(event, "longest_ns") });
}

// Work in a queue may overlap, and then counts once. It is told of in the order of its ends.
static void add_to_queue(struct summary *summary, const struct latt_event *event, int64_t queue,
			 int64_t duration_ns)
{
	struct row *row =
		find_row(&summary->queues, (struct row){ .pid = event->pid, .queue = queue });
	row->agent = GREATER(row->agent, fields_number(event, "agent"));
	if (!fields_find(event->kind, "duration_ns"))
		row->dispatches++;
	else
		row->seen.count++;
	if (duration_ns < 0 || event->time_ns == LATT_UNKNOWN)
		return;
	row->seen.returned++;
	int64_t start_ns = fields_clamp_time(event->time_ns);
	int64_t end_ns = start_ns + fields_clamp_time(duration_ns);
	increase(&row->seen.total_ns, end_ns - GREATER(start_ns, row->busy_until_ns));
	row->busy_until_ns = GREATER(row->busy_until_ns, end_ns);
}

void summary_add(struct summary *summary, const struct latt_event *event)
{
	summary->events++;
	summary->kinds[event->kind]++;
	find_row(&summary->processes, (struct row){ .pid = event->pid });
	if (event->kind == LATT_EVENT_LOST)
		increase(&summary->lost, event->lost.count);
	if (event->kind == LATT_EVENT_RECORD)
		add_told_calls(summary, event);
	bool is_span = fields_is_span(event->kind);
	int64_t duration_ns = is_span ? fields_number(event, "duration_ns") : LATT_UNKNOWN;
	if (!event->replayed && event->time_ns != LATT_UNKNOWN) {
		int64_t time_ns = fields_clamp_time(event->time_ns);
		if (summary->start_ns == LATT_UNKNOWN || time_ns < summary->start_ns)
			summary->start_ns = time_ns;
		summary->end_ns =
			GREATER(summary->end_ns, time_ns + fields_clamp_time(duration_ns));
	}
	if (is_span) {
		struct row key = { event->kind, fields_subject(event), event->pid };
		add_to_tally(&find_row(&summary->spans, key)->seen,
			     (struct tally){ 1, duration_ns >= 0, duration_ns, duration_ns });
	}
	if (fields_find(event->kind, "queue") && fields_number(event, "queue") != LATT_UNKNOWN)
		add_to_queue(summary, event, fields_number(event, "queue"), duration_ns);
}

static const struct row *row_at(const void *node, VISIT visit)
{
	return visit == postorder || visit == leaf ? *(const struct row *const *)node : NULL;
}

static void list_process(const void *node, VISIT visit, void *list)
{
	const struct row *row = row_at(node, visit);
	if (row)
		json_object_array_add(list, json_int(row->pid));
}

static void list_queue(const void *node, VISIT visit, void *list)
{
	const struct row *row = row_at(node, visit);
	if (!row)
		return;
	struct json_object *object = json_append_object(list);
	json_add(object, "pid", json_int(row->pid));
	json_add(object, "queue", json_int(row->queue));
	json_add(object, "agent", json_int(row->agent));
	json_add(object, "dispatches", json_int(row->dispatches));
	json_add(object, "kernels", json_int(row->seen.count));
	json_add(object, "busy_ns", row->seen.returned ? json_int(row->seen.total_ns) : NULL);
}

static void add_across_processes(const void *node, VISIT visit, void *tree)
{
	const struct row *row = row_at(node, visit);
	if (row)
		add_to_tally(&find_row(tree, (struct row){ row->kind, row->name })->seen,
			     row->told.count > row->seen.count ? row->told : row->seen);
}

static void list_span(const void *node, VISIT visit, void *lists)
{
	const struct row *row = row_at(node, visit);
	if (!row)
		return;
	const char *kind = schema_events[row->kind].name;
	struct json_object *list = json_member(lists, kind);
	struct json_object *object =
		json_append_object(list ? list : json_add(lists, kind, json_object_new_array()));
	const struct tally *tally = &row->seen;
	json_add(object, "name", json_text(row->name));
	json_add(object, "count", json_int(tally->count));
	json_add(object, "returned", json_int(tally->returned));
	json_add(object, "total_ns", tally->returned ? json_int(tally->total_ns) : NULL);
	json_add(object, "longest_ns", tally->returned ? json_int(tally->longest_ns) : NULL);
}

static int by_time(const void *left, const void *right)
{
	int64_t a = json_member_int(*(struct json_object *const *)left, "total_ns");
	int64_t b = json_member_int(*(struct json_object *const *)right, "total_ns");
	return COMPARE(b, a);
}

struct json_object *summary_json(const struct summary *summary)
{
	struct json_object *reply = json_object_new_object();
	bool timed = summary->start_ns != LATT_UNKNOWN;
	json_add(reply, "events", json_int(summary->events));
	json_add(reply, "lost", json_int(summary->lost));
	json_add(reply, "start_ns", json_int(summary->start_ns));
	json_add(reply, "duration_ns",
		 timed ? json_int(summary->end_ns - summary->start_ns) : NULL);
	twalk_r(summary->processes, list_process, json_add(reply, "pids", json_object_new_array()));
	struct json_object *kinds = json_add(reply, "kinds", json_object_new_object());
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++)
		if (summary->kinds[kind])
			json_add(kinds, schema_events[kind].name, json_int(summary->kinds[kind]));
	void *spans = NULL;
	twalk_r(summary->spans, add_across_processes, &spans);
	struct json_object *times = json_add(reply, "times", json_object_new_object());
	twalk_r(spans, list_span, times);
	tdestroy(spans, destroy_row);
	json_object_object_foreach (times, kind, list) {
		(void)kind;
		json_object_array_sort(list, by_time);
	}
	twalk_r(summary->queues, list_queue, json_add(reply, "queues", json_object_new_array()));
	return reply;
}
