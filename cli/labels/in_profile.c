#include "cli/labels/in_profile.h"

#include <stdlib.h>
#include <string.h>

#include "cli/labels/record.h"
#include "cli/trace/fields.h"
#include "profile/merge.h"
#include "proto/macros.h"

#define BEGAN "began_ns"
#define ENDED "ended_ns"

static struct json_object *page_of(struct json_object *book, struct json_object *event)
{
	char key[24];
	snprintf(key, sizeof(key), "%ld", json_member_int(event, "pid"));
	if (!json_member(book, key))
		json_object_object_add(book, key, json_object_new_object());
	return json_member(book, key);
}

bool profile_labels_take(struct json_object *book, struct json_object *event)
{
	struct json_object *labels = labels_of_json(event);
	if (labels)
		json_object_object_add(page_of(book, event), "labels", labels);
	return labels;
}

// Leaves room for two more.
static size_t make_labels(struct profile *profile, struct json_object *page,
			  struct profile_label ret[static PROFILE_MAX_LABELS])
{
	size_t count = 0;
	if (!json_member(page, "labels"))
		return 0;
	json_object_object_foreach (json_member(page, "labels"), key, value)
		if (count + 2 < PROFILE_MAX_LABELS)
			ret[count++] =
				profile_make_label(profile, key, json_object_get_string(value));
	return count;
}

struct profile *profile_labels_put(struct json_object *book, struct json_object *event,
				   const struct profile *piece)
{
	struct json_object *page = page_of(book, event);
	if (piece->time_ns) {
		int64_t began_ns = fields_clamp_time(piece->time_ns);
		json_object_object_add(page, BEGAN, json_int(began_ns));
		json_object_object_add(page, ENDED,
				       json_int(began_ns + fields_clamp_time(piece->duration_ns)));
	}
	struct profile *labelled = profile_create();
	if (!labelled)
		message_out_of_memory();
	struct profile_label labels[PROFILE_MAX_LABELS];
	profile_merge_with_labels(labelled, piece, labels, make_labels(labelled, page, labels));
	return labelled;
}

void profile_labels_finish(struct json_object *book, struct profile *profile)
{
	json_object_object_foreach (book, key, page) {
		(void)key;
		struct profile_label labels[PROFILE_MAX_LABELS];
		size_t count = make_labels(profile, page, labels);
		if (!json_member(page, BEGAN) || !count)
			continue;
		labels[count++] = profile_make_label(
			profile, BEGAN, json_object_get_string(json_member(page, BEGAN)));
		labels[count++] = profile_make_label(
			profile, ENDED, json_object_get_string(json_member(page, ENDED)));
		profile_add(profile, &(struct profile_sample){ 0, NULL, count, labels,
							       (int64_t[PROFILE_MAX_TYPES]){ 0 } });
	}
}

static const char *value_of(const struct profile *profile, const struct profile_sample *sample,
			    const char *key)
{
	FOR_EACH (label, sample->labels, sample->label_count)
		if (strcmp(profile_text(profile, label->key), key) == 0)
			return profile_text(profile, label->value);
	return NULL;
}

void profile_labels_read(const struct profile *profile, struct timeline *timeline)
{
	const struct profile_type *type = &profile->types[profile->shown];
	timeline_set_type(timeline, profile_text(profile, type->name),
			  profile_text(profile, type->unit));
	const char *key = timeline_key(timeline);
	// These are labels of stacks, so the times of processes are no task's.
	bool is_timed = strcmp(key, "process") != 0 && strcmp(key, "thread") != 0;
	FOR_EACH_SAMPLE (sample, profile) {
		const char *value = value_of(profile, &sample, key);
		const char *began = value_of(profile, &sample, BEGAN);
		const char *ended = value_of(profile, &sample, ENDED);
		if (began && ended) {
			if (is_timed)
				timeline_add_span(timeline, value, strtoll(began, NULL, 10),
						  strtoll(ended, NULL, 10));
			FOR_EACH (label, sample.labels, sample.label_count)
				if (profile_text(profile, label->value) != began &&
				    profile_text(profile, label->value) != ended)
					timeline_offer_key(timeline,
							   profile_text(profile, label->key));
		} else {
			timeline_add_amount(timeline, value, sample.values[profile->shown]);
		}
	}
}
