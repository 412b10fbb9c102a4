#include "cli/merge/compare.h"

#include <string.h>

#include "cli/merge/facts.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

struct comparison {
	const char *key;
	struct json_object *changes;
	struct ranges changed;
};

// A place is just one more fact here.
static void read_group(struct json_object *group, const char *key, struct facts *facts)
{
	facts_read(facts, json_member(group, "facts"), key);
	FOR_EACH_JSON (place, json_member(group, "places")) {
		const char *callers = json_member_text(place, "callers");
		AUTO_FREE char *value = text_format("%s%s%s", json_member_text(place, "detail"),
						    callers ? ", from " : "", callers ?: "");
		set_read(place, key, facts_members(facts, "place", "main thread", value));
	}
}

// What holds in `a` and not in `b`, of those members.
static void subtract(struct facts *a, struct facts *b, struct ranges *among, struct facts *ret)
{
	struct fact *each = a->records.each;
	FOR_EACH (fact, each, a->records.count) {
		AUTO_RANGES struct ranges only = ranges_without(
			&fact->members, facts_members(b, fact->part, fact->name, fact->value));
		AUTO_RANGES struct ranges left = ranges_common(&only, among);
		if (left.count && strcmp(fact->part, "incomplete") != 0)
			ranges_add_all(facts_members(ret, fact->part, fact->name, fact->value),
				       &left);
	}
}

static void add_change(struct comparison *comparison, const struct fact *subject,
		       struct ranges *members, const char *from, const char *to)
{
	if (!members->count)
		return;
	struct json_object *change = json_append_object(comparison->changes);
	json_add(change, "part", json_text(subject->part));
	json_add(change, "name", json_text(subject->name));
	set_write(change, comparison->key, members);
	json_add(change, "from", json_text(from));
	json_add(change, "to", json_text(to));
	ranges_add_all(&comparison->changed, members);
}

// A member that has lost one value and gained another has changed from the one to the other.
static void match(struct comparison *comparison, struct fact *fact, struct fact **others,
		  bool is_lost)
{
	AUTO_RANGES struct ranges matched = { 0 };
	for (struct fact **other = others; *other; other++) {
		if (facts_compare_subjects(fact, *other) != 0)
			continue;
		AUTO_RANGES struct ranges both = ranges_common(&fact->members, &(*other)->members);
		ranges_add_all(&matched, &both);
		if (is_lost)
			add_change(comparison, fact, &both, fact->value, (*other)->value);
	}
	AUTO_RANGES struct ranges rest = ranges_without(&fact->members, &matched);
	add_change(comparison, fact, &rest, is_lost ? fact->value : NULL,
		   is_lost ? NULL : fact->value);
}

static void find_changes(struct comparison *comparison, struct json_object *before,
			 struct json_object *after, struct ranges *among)
{
	struct facts old = { 0 }, new = { 0 }, lost = { 0 }, gained = { 0 };
	read_group(before, comparison->key, &old);
	read_group(after, comparison->key, &new);
	subtract(&old, &new, among, &lost);
	subtract(&new, &old, among, &gained);
	AUTO_FREE struct fact **losses = facts_in_order(&lost), **gains = facts_in_order(&gained);
	for (struct fact **fact = losses; *fact; fact++)
		match(comparison, *fact, gains, true);
	for (struct fact **fact = gains; *fact; fact++)
		match(comparison, *fact, losses, false);
	facts_deinit(&old);
	facts_deinit(&new);
	facts_deinit(&lost);
	facts_deinit(&gained);
}

static void write_without(struct json_object *object, const char *key, struct ranges *a,
			  struct ranges *b)
{
	AUTO_RANGES struct ranges rest = ranges_without(a, b);
	set_write(object, key, &rest);
}

static const char *const names[] = { "job", "step", "host" };

// Either may be NULL.
static void compare_groups(struct json_object *before, struct json_object *after,
			   struct json_object *object)
{
	struct json_object *named = after ?: before, *value;
	FOR_EACH (name, names, ARRAY_SIZE(names))
		if (json_object_object_get_ex(named, *name, &value))
			json_add(object, *name, json_object_get(value));
	struct comparison comparison = { set_key_of(named), json_object_new_array() };
	AUTO_RANGES struct ranges old = { 0 }, new = { 0 };
	set_read(before, comparison.key, &old);
	set_read(after, comparison.key, &new);
	AUTO_RANGES struct ranges both = ranges_common(&old, &new);
	find_changes(&comparison, before, after, &both);
	set_write(object, comparison.key, &both);
	write_without(object, "gone", &old, &new);
	write_without(object, "new", &new, &old);
	write_without(object, "unchanged", &both, &comparison.changed);
	json_add(object, "changes", comparison.changes);
	ranges_deinit(&comparison.changed);
}

// Ranked groups come first.
static bool has_one_job(struct json_object *groups)
{
	return json_member(json_object_array_get_idx(groups, 0), set_key(true)) &&
	       !json_member(json_object_array_get_idx(groups, 1), set_key(true));
}

// Two runs of one program are different jobs, with the same ranks.
static struct json_object *find_counterpart(struct json_object *group, struct json_object *own,
					    struct json_object *others)
{
	if (json_member(group, set_key(true)) && has_one_job(own) && has_one_job(others))
		return json_object_array_get_idx(others, 0);
	FOR_EACH_JSON (other, others) {
		bool same = strcmp(set_key_of(group), set_key_of(other)) == 0;
		FOR_EACH (name, names, ARRAY_SIZE(names))
			same &= json_object_equal(json_member(group, *name),
						  json_member(other, *name));
		if (same)
			return other;
	}
	return NULL;
}

struct json_object *merged_compare(struct json_object *before, struct json_object *after)
{
	struct json_object *reply = json_object_new_object();
	struct json_object *old = json_member(before, "groups"),
			   *new = json_member(after, "groups");
	json_add(reply, "compared", json_object_get(json_member(after, "merged")));
	struct json_object *list = json_add(reply, "groups", json_object_new_array());
	FOR_EACH_JSON (group, new)
		compare_groups(find_counterpart(group, new, old), group, json_append_object(list));
	FOR_EACH_JSON (group, old)
		if (!find_counterpart(group, old, new))
			compare_groups(group, NULL, json_append_object(list));
	return reply;
}
