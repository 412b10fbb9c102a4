#include "cli/labels/timeline.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/trace/fields.h"
#include "cli/views/views.h"
#include "libattach/base/array.h"
#include "profile/buffer.h"
#include "proto/macros.h"

struct task {
	char *value; // NULL for what lacks the label.
	int64_t amount, processes;
	int64_t busy_ns, busy_until_ns;
	struct json_object *json; // Once it is listed.
};

struct span {
	struct task *task;
	int64_t start_ns, end_ns;
};

struct timeline {
	const struct command *command;
	const char *type, *unit;
	void *tasks; // A tree.
	bool has_value;
	size_t span_count;
	struct span *spans;
	struct json_object *keys;
};

struct timeline *timeline_create(const struct command *command)
{
	struct timeline *timeline = allocate(sizeof(*timeline));
	*timeline = (struct timeline){ command, .keys = json_object_new_object() };
	return timeline;
}

const char *timeline_key(const struct timeline *timeline)
{
	return json_member_text(timeline->command->request, "by");
}

static int compare_tasks(const void *left, const void *right)
{
	const char *a = ((const struct task *)left)->value,
		   *b = ((const struct task *)right)->value;
	return a && b ? strverscmp(a, b) : !a - !b;
}

static struct task *find_task(struct timeline *timeline, const char *value)
{
	struct task *const *node =
		tfind(&(struct task){ (char *)value }, &timeline->tasks, compare_tasks);
	if (node)
		return *node;
	struct task *task = allocate(sizeof(*task));
	if ((value && !(task->value = strdup(value))) ||
	    !tsearch(task, &timeline->tasks, compare_tasks))
		message_out_of_memory();
	timeline->has_value |= value != NULL;
	return task;
}

static void destroy_task(void *task)
{
	free(((struct task *)task)->value);
	free(task);
}

void timeline_add_span(struct timeline *timeline, const char *value, int64_t start_ns,
		       int64_t end_ns)
{
	struct span *span = ARRAY_APPEND(timeline->spans, timeline->span_count);
	if (!span)
		message_out_of_memory();
	start_ns = fields_clamp_time(start_ns);
	*span = (struct span){ find_task(timeline, value), start_ns,
			       GREATER(start_ns, fields_clamp_time(end_ns)) };
	span->task->processes++;
}

void timeline_add_amount(struct timeline *timeline, const char *value, int64_t amount)
{
	find_task(timeline, value)->amount += amount;
}

void timeline_set_type(struct timeline *timeline, const char *type, const char *unit)
{
	timeline->type = type;
	timeline->unit = unit;
}

void timeline_offer_key(struct timeline *timeline, const char *key)
{
	json_object_object_add(timeline->keys, key, NULL);
}

static void list_task(struct task *task, struct json_object *list)
{
	task->json = json_append_object(list);
	json_add(task->json, "value", json_text(task->value));
	json_add(task->json, "processes", task->processes ? json_int(task->processes) : NULL);
	json_add(task->json, "total", json_int(task->amount));
	json_add(task->json, "busy_ns", NULL);
	json_add(task->json, "spans", json_object_new_array());
}

static void list_if_untimed(const void *node, VISIT visit, void *list)
{
	struct task *task = *(struct task *const *)node;
	if ((visit == postorder || visit == leaf) && !task->json)
		list_task(task, list);
}

static struct json_object *append_span(struct json_object *list, int64_t offset_ns,
				       int64_t duration_ns)
{
	struct json_object *object = json_append_object(list);
	json_add(object, "offset_ns", json_int(offset_ns));
	json_add(object, "duration_ns", json_int(duration_ns));
	return object;
}

// Spans come by their starts. Those of one task that overlap become one.
static void add_to_task(const struct span *span, int64_t zero_ns, struct json_object *list)
{
	struct task *task = span->task;
	if (!task->json)
		list_task(task, list);
	struct json_object *spans = json_member(task->json, "spans");
	if (!json_count(spans) || span->start_ns > task->busy_until_ns) {
		append_span(spans, span->start_ns - zero_ns, 0);
		task->busy_until_ns = span->start_ns;
	}
	int64_t more_ns = GREATER(span->end_ns - task->busy_until_ns, 0);
	json_object_int_inc(
		json_member(json_object_array_get_idx(spans, json_count(spans) - 1), "duration_ns"),
		more_ns);
	task->busy_until_ns += more_ns;
	task->busy_ns += more_ns;
	json_object_object_add(task->json, "busy_ns", json_int(task->busy_ns));
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	return COMPARE(a->start_ns, b->start_ns) ?: compare_tasks(a->task, b->task);
}

static struct json_object *make_reply(struct timeline *timeline)
{
	struct json_object *tasks = json_object_new_array(), *gaps = json_object_new_array();
	const struct span *first = timeline->span_count ? timeline->spans : NULL, *latest = first;
	if (first)
		qsort(timeline->spans, timeline->span_count, sizeof(*first), compare_spans);
	int64_t idle_ns = 0;
	FOR_EACH (span, timeline->spans, first ? timeline->span_count : 0) {
		add_to_task(span, first->start_ns, tasks);
		if (span->start_ns > latest->end_ns) {
			struct json_object *gap =
				append_span(gaps, latest->end_ns - first->start_ns,
					    span->start_ns - latest->end_ns);
			json_add(gap, "after", json_text(latest->task->value));
			json_add(gap, "before", json_text(span->task->value));
			idle_ns += span->start_ns - latest->end_ns;
		}
		latest = span->end_ns >= latest->end_ns ? span : latest;
	}
	twalk_r(timeline->tasks, list_if_untimed, tasks);
	struct json_object *reply = json_object_new_object();
	json_add(reply, "by", json_text(timeline_key(timeline)));
	json_add(reply, "type", json_text(timeline->type));
	json_add(reply, "unit", json_text(timeline->unit));
	json_add(reply, "start_ns", first ? json_int(first->start_ns) : NULL);
	json_add(reply, "duration_ns", first ? json_int(latest->end_ns - first->start_ns) : NULL);
	json_add(reply, "idle_ns", first ? json_int(idle_ns) : NULL);
	json_add(reply, "tasks", tasks);
	json_add(reply, "gaps", gaps);
	return reply;
}

static enum exit_status refuse(const struct timeline *timeline)
{
	AUTO_BUFFER struct buffer keys = { 0 };
	json_object_object_foreach (timeline->keys, key, unused) {
		(void)unused;
		buffer_append(&keys, ", ", keys.size ? strlen(", ") : 0);
		buffer_append(&keys, key, strlen(key));
	}
	return FAIL(EXIT_FAILED, "nothing here has the label '%s'; %s%s", timeline_key(timeline),
		    keys.size ? "choose from " : "record with --label", keys.size ? keys.data : "");
}

enum exit_status timeline_present(struct timeline *timeline, struct json_object *incomplete,
				  struct output *output)
{
	enum exit_status status = timeline->has_value ? output_begin(output) : refuse(timeline);
	if (!status) {
		AUTO_JSON struct json_object *reply = make_reply(timeline);
		json_add(reply, "incomplete",
			 json_object_get(incomplete) ?: json_object_new_array());
		if (timeline->command->json)
			json_print(reply, output->stream);
		else
			view_timeline(output->stream, reply, timeline->command);
	}
	return status;
}

void timeline_destroy(struct timeline *timeline)
{
	tdestroy(timeline->tasks, destroy_task);
	free(timeline->spans);
	json_object_put(timeline->keys);
	free(timeline);
}
