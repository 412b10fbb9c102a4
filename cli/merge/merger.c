#include "cli/merge/merger.h"

#include <string.h>

#include "cli/merge/group.h"
#include "cli/message.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define FORMAT_VERSION 1

struct merger {
	const struct merge_kind *kind;
	struct records groups;
	struct json_object *failed;
	char complaint[160];
};

static const struct merge_kind *const kinds[] = { &merge_stacks, &merge_inspect };

struct merger *merger_create(const char *method)
{
	FOR_EACH (kind, kinds, method ? ARRAY_SIZE(kinds) : 0) {
		if (strcmp((*kind)->method, method) != 0 && strcmp((*kind)->name, method) != 0)
			continue;
		struct merger *merger = allocate(sizeof(*merger));
		merger->kind = *kind;
		merger->failed = json_object_new_array();
		return merger;
	}
	return NULL;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	struct group *groups = merger->groups.each;
	FOR_EACH (group, groups, merger->groups.count) {
		free(group->job);
		free(group->step);
		free(group->host);
		ranges_deinit(&group->members);
		ranges_deinit(&group->failed);
		hosts_deinit(&group->hosts);
		facts_deinit(&group->facts);
		tree_deinit(&group->tree);
	}
	records_deinit(&merger->groups);
	json_object_put(merger->failed);
	free(merger);
}

void merger_trim_request(const struct merger *merger, struct json_object *request)
{
	if (merger->kind->saving)
		json_object_object_add(request, merger->kind->saving,
				       json_object_new_boolean(true));
}

// Negative unless it can be in a set.
static int64_t number_of(struct json_object *object, const char *key)
{
	struct json_object *value = json_member(object, key);
	int64_t number = json_object_get_int64(value);
	return json_object_is_type(value, json_type_int) && number <= RANGES_MAX ? number : -1;
}

// `names` is an origin, or a group in JSON.
static struct group *find_group(struct merger *merger, struct json_object *names, bool ranked)
{
	const char *job = ranked ? json_member_text(names, "job") : NULL;
	const char *step = ranked ? json_member_text(names, "step") : NULL;
	const char *host = ranked ? NULL : json_member_text(names, "host");
	const char *const key[] = { set_key(ranked), job, step, host };
	size_t known = merger->groups.count;
	uint32_t index =
		records_find_texts(&merger->groups, sizeof(struct group), key, ARRAY_SIZE(key));
	struct group *group = (struct group *)merger->groups.each + index;
	if (index == known)
		*group = (struct group){ ranked, text_copy(job), text_copy(step), text_copy(host) };
	if (ranked)
		group->size = GREATER(group->size, number_of(names, "size"));
	return group;
}

void merger_add_target(struct merger *merger, int64_t pid, struct json_object *origin,
		       struct json_object *reply)
{
	int64_t rank = number_of(origin, "rank");
	struct group *group = find_group(merger, origin, rank >= 0);
	uint32_t member = (uint32_t)(group->ranked ? rank : pid);
	ranges_add(&group->members, member, member);
	if (group->ranked)
		hosts_add(&group->hosts, json_member_text(origin, "host"), member, (uint32_t)pid,
			  json_member_text(json_member(reply, "process"), "core"));
	merger->kind->add(group, member, reply);
}

void merger_add_failure(struct merger *merger, struct json_object *failure)
{
	json_object_array_add(merger->failed, json_object_get(failure));
	struct json_object *origin = json_member(failure, "origin");
	int64_t rank = number_of(origin, "rank"),
		member = rank >= 0 ? rank : number_of(failure, "pid");
	if (member >= 0)
		ranges_add(&find_group(merger, origin, rank >= 0)->failed, (uint32_t)member,
			   (uint32_t)member);
}

// Returns the first key that is not as it should be, or NULL.
static const char *find_damage(struct json_object *merged)
{
	static const char *const lists[] = { "groups", "failed" };
	FOR_EACH (key, lists, ARRAY_SIZE(lists))
		if (!json_object_is_type(json_member(merged, *key), json_type_array))
			return *key;
	FOR_EACH_JSON (failure, json_member(merged, "failed"))
		if (!json_is_text(json_member(failure, "reason")))
			return "failed";
	FOR_EACH_JSON (group, json_member(merged, "groups")) {
		const char *key = set_key_of(group);
		if (!set_is_valid(group, key))
			return key;
		if (json_member(group, "size") && number_of(group, "size") < 0)
			return "size";
		if (!hosts_are_valid(json_member(group, "hosts")))
			return "hosts";
		if (!facts_are_valid(json_member(group, "facts"), key))
			return "facts";
		if (!tree_is_valid(json_member(group, "tree"), key))
			return "tree";
	}
	return NULL;
}

static const char *check(struct merger *merger, struct json_object *merged)
{
	const char *damage = find_damage(merged);
	int64_t version = json_member_int(merged, "version");
	char *text = merger->complaint;
	if (text_compare(json_member_text(merged, "merged"), merger->kind->name) != 0)
		snprintf(text, sizeof(merger->complaint), "it is no merged view of %s",
			 merger->kind->name);
	else if (version != FORMAT_VERSION)
		snprintf(text, sizeof(merger->complaint),
			 "its format has version %ld, and this lateattach reads version %d",
			 version, FORMAT_VERSION);
	else if (damage)
		snprintf(text, sizeof(merger->complaint), "its '%s' is damaged", damage);
	else
		return NULL;
	return text;
}

const char *merger_add_merged(struct merger *merger, struct json_object *merged)
{
	const char *complaint = check(merger, merged);
	if (complaint)
		return complaint;
	FOR_EACH_JSON (object, json_member(merged, "groups")) {
		const char *key = set_key_of(object);
		struct group *group =
			find_group(merger, object, json_member(object, set_key(true)));
		set_read(object, key, &group->members);
		hosts_read(&group->hosts, json_member(object, "hosts"));
		facts_read(&group->facts, json_member(object, "facts"), key);
		tree_read(&group->tree, json_member(object, "tree"), key);
	}
	FOR_EACH_JSON (failure, json_member(merged, "failed"))
		merger_add_failure(merger, failure);
	return NULL;
}

static struct ranges find_missing(struct group *group)
{
	AUTO_RANGES struct ranges all = { 0 };
	if (group->size)
		ranges_add(&all, 0, (uint32_t)group->size - 1);
	AUTO_RANGES struct ranges unread = ranges_without(&all, &group->members);
	return ranges_without(&unread, &group->failed);
}

static void write_group(const struct merger *merger, struct group *group, bool narrowed,
			struct json_object *object)
{
	const char *key = set_key(group->ranked);
	if (group->ranked) {
		json_add(object, "job", json_text(group->job));
		json_add(object, "step", json_text(group->step));
		json_add(object, "size", group->size ? json_int(group->size) : NULL);
	} else {
		json_add(object, "host", json_text(group->host));
	}
	set_write(object, key, &group->members);
	AUTO_RANGES struct ranges missing = narrowed ? (struct ranges){ 0 } : find_missing(group);
	merger->kind->finish(group, &missing, object);
	json_add(object, "facts", facts_write(&group->facts, key, &group->members));
	if (group->ranked)
		json_add(object, "hosts", hosts_write(&group->hosts));
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *left = *(struct group *const *)a, *right = *(struct group *const *)b;
	if (left->ranked != right->ranked)
		return left->ranked ? -1 : 1;
	return left->ranked ? text_compare(left->job, right->job)
				      ?: text_compare(left->step, right->step)
			    : text_compare(left->host, right->host);
}

static int compare_failures(const void *a, const void *b)
{
	struct json_object *left = *(struct json_object *const *)a,
			   *right = *(struct json_object *const *)b;
	int order = text_compare(json_member_text(json_member(left, "origin"), "host"),
				 json_member_text(json_member(right, "origin"), "host"));
	return order ?: COMPARE(number_of(left, "pid"), number_of(right, "pid"));
}

struct json_object *merger_finish(struct merger *merger, bool narrowed)
{
	struct json_object *merged = json_object_new_object();
	json_add(merged, "merged", json_text(merger->kind->name));
	json_add(merged, "version", json_int(FORMAT_VERSION));
	json_add(merged, "narrowed", json_object_new_boolean(narrowed));
	struct json_object *list = json_add(merged, "groups", json_object_new_array());
	AUTO_FREE struct group **groups =
		records_sorted(&merger->groups, sizeof(struct group), compare_groups);
	for (struct group **group = groups; *group; group++)
		write_group(merger, *group, narrowed, json_append_object(list));
	json_object_array_sort(merger->failed, compare_failures);
	json_add(merged, "failed", json_object_get(merger->failed));
	return merged;
}
