#include "profile/view.h"

#include <string.h>

#include "libattach/base/scope.h"
#include "profile/filter.h"
#include "profile/top_stacks.h"
#include "proto/macros.h"

// In a difference, the second of each pair is the base's.
struct entry {
	const char *function, *library;
	bool chosen;
	uint32_t last_stack; // Plus one. Recursion must not count twice.
	size_t nearest;	     // The fewest frames between it and a leaf.
	int64_t self[2], total[2];
};

struct tally {
	const struct profile *profile;
	enum profile_view_kind kind;
	struct entry *entries; // For each frame.
	struct entry all, chosen;
};

static void charge(struct entry *entry, uint32_t stack, bool is_leaf, bool is_base, int64_t value)
{
	entry->self[is_base] += is_leaf ? value : 0;
	entry->total[is_base] += entry->last_stack != stack + 1 ? value : 0;
	entry->last_stack = stack + 1;
}

// For a caller, `self` is what the chosen functions spent themselves when it had called them.
static void count_stack(struct tally *tally, uint32_t stack)
{
	struct profile_sample sample = profile_sample(tally->profile, stack);
	bool is_base = profile_sample_is_base(tally->profile, &sample);
	int64_t value = sample.values[tally->profile->shown] * (is_base ? -1 : 1);
	charge(&tally->all, stack, true, is_base, value);
	for (size_t i = 0; i < sample.depth; i++) {
		struct entry *entry = &tally->entries[sample.frames[i]];
		if (value)
			entry->nearest = LESSER(entry->nearest, i);
		if (tally->kind == PROFILE_FLAT)
			charge(entry, stack, !i, is_base, value);
		if (!entry->chosen)
			continue;
		charge(&tally->chosen, stack, !i, is_base, value);
		if (tally->kind == PROFILE_CALLERS && i + 1 < sample.depth)
			charge(&tally->entries[sample.frames[i + 1]], stack, !i, is_base, value);
		if (tally->kind == PROFILE_CALLEES && i)
			charge(&tally->entries[sample.frames[i - 1]], stack, i == 1, is_base,
			       value);
	}
}

static int compare_change(const int64_t left[2], const int64_t right[2])
{
	int64_t a = labs(left[0] - left[1]), b = labs(right[0] - right[1]);
	return COMPARE(b, a);
}

// All the callers on one stack have the same values, and the innermost say the most.
static int compare_entries(const void *a, const void *b, void *context)
{
	const struct entry *left = a, *right = b;
	bool is_flat = ((const struct tally *)context)->kind == PROFILE_FLAT;
	return (is_flat ? compare_change(left->self, right->self) : 0) ?:
		       compare_change(left->total, right->total) ?:
		       COMPARE(left->nearest, right->nearest) ?:
		       strcmp(left->function, right->function) ?:
							       strcmp(left->library, right->library);
}

static struct json_object *fill(struct json_object *object, const struct entry *entry,
				bool is_difference)
{
	json_add(object, "self", json_object_new_int64(entry->self[0]));
	json_add(object, "total", json_object_new_int64(entry->total[0]));
	if (is_difference) {
		json_add(object, "base_self", json_object_new_int64(entry->self[1]));
		json_add(object, "base_total", json_object_new_int64(entry->total[1]));
	}
	return object;
}

static struct json_object *describe(const struct profile *profile)
{
	struct json_object *reply = json_object_new_object();
	const struct profile_type *shown = &profile->types[profile->shown];
	struct profile_totals totals = profile_totals(profile, profile->shown);
	json_add(reply, "type", json_text(profile_text(profile, shown->name)));
	json_add(reply, "unit", json_text(profile_text(profile, shown->unit)));
	json_add(reply, "total", json_object_new_int64(totals.all));
	json_add(reply, "truncated", json_object_new_int64(totals.truncated));
	json_add(reply, "lost", json_int(profile->lost));
	json_add(reply, "duration_ns",
		 profile->duration_ns ? json_int(profile->duration_ns) : NULL);
	struct json_object *types = json_add(reply, "types", json_object_new_array());
	for (size_t i = 0; i < profile->type_count; i++) {
		struct json_object *type = json_append_object(types);
		json_add(type, "type", json_text(profile_text(profile, profile->types[i].name)));
		json_add(type, "unit", json_text(profile_text(profile, profile->types[i].unit)));
		json_add(type, "total", json_object_new_int64(profile_totals(profile, i).all));
	}
	struct json_object *notes = json_add(reply, "notes", json_object_new_array());
	for (uint32_t note = 0; note < profile->notes.count; note++)
		json_object_array_add(notes, json_text(intern_data(&profile->notes, note)));
	return reply;
}

static struct json_object *list(const struct tally *tally, size_t max_entries)
{
	bool is_difference = profile_is_difference(tally->profile);
	struct json_object *reply = describe(tally->profile);
	if (is_difference)
		json_add(reply, "base_total", json_object_new_int64(tally->all.total[1]));
	if (tally->kind != PROFILE_FLAT)
		json_add(reply, "chosen",
			 fill(json_object_new_object(), &tally->chosen, is_difference));
	struct json_object *entries = json_add(reply, "entries", json_object_new_array());
	size_t count = 0;
	FOR_EACH (entry, tally->entries, tally->profile->frames.count) {
		bool is_empty = !entry->total[0] && !entry->total[1] && !entry->self[0];
		if (is_empty || (count++ >= max_entries && max_entries))
			continue;
		struct json_object *object = json_append_object(entries);
		json_add(object, "function", json_text(entry->function));
		json_add(object, "library", *entry->library ? json_text(entry->library) : NULL);
		fill(object, entry, is_difference);
	}
	json_add(reply, "entry_count", json_int((int64_t)count));
	return reply;
}

// What leaks is mostly allocated by a function that serves many, so a leak is known by its stack.
static bool wants_stacks(const struct profile *profile, const struct profile_view *view)
{
	return view->kind == PROFILE_FLAT && !profile_is_difference(profile) &&
	       profile_find_type(profile, PROFILE_GROWTH) == profile->shown;
}

// The two sides of a difference are often builds in different places, so there only names count.
struct json_object *profile_view(const struct profile *whole, const struct profile_view *view)
{
	AUTO_PROFILE struct profile *profile =
		profile_by_function(whole, !profile_is_difference(whole));
	AUTO_FREE struct entry *entries =
		profile ? calloc(profile->frames.count, sizeof(*entries)) : NULL;
	if (!entries)
		return NULL;
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		const char *function = profile_function(profile, frame);
		entries[frame] = (struct entry){
			function, profile_text(profile, profile_frame(profile, frame)->library),
			view->chosen && regexec(view->chosen, function, 0, NULL, 0) == 0,
			.nearest = SIZE_MAX
		};
	}
	struct tally tally = { profile, view->kind, entries };
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
		count_stack(&tally, stack);
	qsort_r(entries, profile->frames.count, sizeof(*entries), compare_entries, &tally);
	struct json_object *reply = list(&tally, view->max_entries);
	if (!wants_stacks(whole, view) || top_stacks_add(whole, view->max_entries, reply))
		return reply;
	json_object_put(reply);
	return NULL;
}
