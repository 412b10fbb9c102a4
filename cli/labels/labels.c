#include "cli/labels/labels.h"

#include <stdlib.h>
#include <string.h>

#include "cli/labels/record.h"
#include "cli/trace/fields.h"
#include "daemon/service/service.h"
#include "proto/ranges.h"

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_KEY_LENGTH 32
#define MAX_VALUE_LENGTH 200
#define LOOK_UP_MS 200 // Events wait meanwhile.

enum exit_status labels_parse(struct command *command, const struct option_spec *spec,
			      const char *text)
{
	static const char *const taken[] = { "pid",	 "tid",	     "process", "thread",
					     "began_ns", "ended_ns", "queue",	"correlation" };
	size_t length = strspn(text, KEY_LETTERS);
	if (!length || length > MAX_KEY_LENGTH || text[length] != '=' || !text[length + 1] ||
	    strlen(text + length + 1) > MAX_VALUE_LENGTH || (*text >= '0' && *text <= '9'))
		return FAIL(EXIT_USAGE,
			    "'%s' is not a label; write it as task=align, with a key of up to %d "
			    "letters, digits and _, and a value of up to %d bytes",
			    text, MAX_KEY_LENGTH, MAX_VALUE_LENGTH);
	char key[MAX_KEY_LENGTH + 1];
	snprintf(key, sizeof(key), "%.*s", (int)length, text);
	FOR_EACH (each, taken, ARRAY_SIZE(taken))
		if (strcmp(*each, key) == 0)
			return FAIL(EXIT_USAGE, "the label %s is one of ours; choose another key",
				    key);
	struct json_object *labels =
		json_member(command->own, "labels")
			?: json_add(command->own, "labels", json_object_new_object());
	if (json_member(labels, key))
		return FAIL(EXIT_USAGE, "the label %s is given twice; give it once", key);
	if (json_object_object_length(labels) == LABELS_MAX_GIVEN)
		return FAIL(EXIT_USAGE, "that is more than the limit of %d labels; leave some out",
			    LABELS_MAX_GIVEN);
	json_object_object_add(labels, key, json_text(text + length + 1));
	return EXIT_DONE;
}

// NULL if the process has gone.
static struct json_object *look_up_origin(int64_t pid)
{
	AUTO_JSON struct json_object *request = json_object_new_object();
	json_object_array_add(json_add(request, "pids", json_object_new_array()), json_int(pid));
	json_add(request, "brief", json_object_new_boolean(true));
	json_add(request, "timeout_ms", json_int(LOOK_UP_MS));
	AUTO_JSON struct json_object *reply = service_call("Ps", request, NULL);
	FOR_EACH_JSON (target, json_member(reply, "targets"))
		if (json_member(json_member(target, "result"), "name"))
			return json_object_get(json_member(target, "origin"));
	return NULL;
}

// Both may be NULL.
static struct json_object *combine(struct json_object *origin, struct json_object *given)
{
	static const char *const keys[] = { "host", "job", "step", "rank", "pod", "container" };
	struct json_object *labels = json_object_new_object();
	FOR_EACH (key, keys, ARRAY_SIZE(keys))
		if (json_member(origin, *key))
			json_add(labels, *key,
				 json_text(json_object_get_string(json_member(origin, *key))));
	if (given) {
		json_object_object_foreach (given, key, value)
			json_object_object_add(labels, key, json_object_get(value));
	}
	return labels;
}

struct labelled {
	struct stream stream;
	struct stream *inner;
	struct json_object *given;
	struct json_object *first;   // The first process's, which its descendants begin with.
	struct ranges told, changed; // Those that have had a record, and one with other labels.
	int64_t last_pid;
	uint64_t seq;
	int64_t added;

	// An event that waits behind the record, in one of the two forms.
	const struct latt_event *held;
	struct json_object *held_json;
	struct json_object *labels; // What `read` points into.
	struct read_event read;
};

// Returns whether a record is due before that event, and then makes it.
static bool make_record(struct labelled *all, int64_t pid, bool is_exec, int64_t time_ns,
			bool replayed)
{
	if ((pid == all->last_pid && !is_exec) || pid <= 0 || pid > RANGES_MAX)
		return false;
	all->last_pid = pid;
	bool is_new = !ranges_contain(&all->told, pid);
	if (is_new)
		ranges_add(&all->told, (uint32_t)pid, (uint32_t)pid);
	AUTO_JSON struct json_object *origin = is_exec ? look_up_origin(pid) : NULL;
	AUTO_JSON struct json_object *labels =
		origin ? combine(origin, all->given) : json_object_get(all->first);
	if (!json_object_equal(labels, all->first))
		ranges_add(&all->changed, (uint32_t)pid, (uint32_t)pid);
	if (!is_new && !(origin && ranges_contain(&all->changed, pid)))
		return false;
	json_object_put(all->labels);
	all->labels = json_object_get(labels);
	fields_begin(&all->read, LATT_EVENT_RECORD);
	struct latt_event *event = &all->read.event;
	event->pid = pid;
	event->time_ns = time_ns;
	event->replayed = replayed;
	event->seq = ++all->seq;
	event->tool = LABELS_SENDER;
	event->record.name = LABELS_RECORD;
	json_object_object_foreach (labels, key, value)
		fields_add_own(&all->read,
			       &(struct latt_field){ key, LATT_FIELD_STRING,
						     .string = json_object_get_string(value) });
	all->added++;
	return true;
}

static struct json_object *labelled_next(struct stream *stream)
{
	struct labelled *all = (struct labelled *)stream;
	struct json_object *event = all->held_json ?: all->inner->next(all->inner);
	if (event && !all->held_json &&
	    make_record(all, json_member_int(event, "pid"),
			strcmp(json_member_text(event, "event"), "process_exec") == 0,
			json_member(event, "time_ns") ? json_member_int(event, "time_ns")
						      : LATT_UNKNOWN,
			json_member_int(event, "replayed"))) {
		all->held_json = event;
		return json_from_event(&all->read.event);
	}
	all->held_json = NULL;
	if (event)
		json_object_set_uint64(json_member(event, "seq"), ++all->seq);
	return event;
}

static const struct latt_event *labelled_next_event(struct stream *stream)
{
	struct labelled *all = (struct labelled *)stream;
	const struct latt_event *event = all->held ?: all->inner->next_event(all->inner);
	if (!event)
		return NULL;
	if (!all->held && make_record(all, event->pid, event->kind == LATT_EVENT_PROCESS_EXEC,
				      event->time_ns, event->replayed)) {
		all->held = event;
	} else {
		all->held = NULL;
		all->read.event = *event;
		all->read.event.seq = ++all->seq;
	}
	return &all->read.event;
}

static void labelled_stop(struct stream *stream)
{
	struct stream *inner = ((struct labelled *)stream)->inner;
	inner->stop(inner);
}

static bool labelled_has_ended(const struct stream *stream)
{
	const struct labelled *all = (const struct labelled *)stream;
	return !all->held && !all->held_json && all->inner->has_ended(all->inner);
}

static struct json_object *labelled_close(struct stream *stream)
{
	struct labelled *all = (struct labelled *)stream;
	struct json_object *end = all->inner->close(all->inner);
	if (json_member(end, "events"))
		json_object_int_inc(json_member(end, "events"), all->added);
	json_object_put(all->given);
	json_object_put(all->first);
	json_object_put(all->held_json);
	json_object_put(all->labels);
	ranges_deinit(&all->told);
	ranges_deinit(&all->changed);
	free(all);
	return end;
}

struct stream *labels_add_to(struct stream *stream, const struct command *command)
{
	struct json_object *given = json_member(command->own, "labels");
	struct json_object *known = json_member(command->own, "origin");
	AUTO_JSON struct json_object *origin =
		json_object_get(known) ?: look_up_origin(json_member_int(command->request, "pid"));
	if (!given && !known && !json_member(origin, "job") && !json_member(origin, "pod") &&
	    !(command->verb->options & OPTION_PROFILES))
		return stream;
	struct labelled *all = allocate(sizeof(*all));
	*all = (struct labelled){ { stream->fd, labelled_next, labelled_next_event, labelled_stop,
				    labelled_has_ended, labelled_close },
				  stream,
				  json_object_get(given),
				  combine(origin, given) };
	return &all->stream;
}
