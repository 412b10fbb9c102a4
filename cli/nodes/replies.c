#include "cli/nodes/replies.h"

#include <string.h>

#include "cli/many/gather.h"
#include "daemon/service/reply.h"
#include "proto/macros.h"

void replies_init(struct replies *replies, const char *method)
{
	*replies = (struct replies){ gather_create(), merger_create(method) };
}

static bool are_entries(struct json_object *list, const char *key, enum json_type type)
{
	FOR_EACH_JSON (entry, list)
		if (!json_object_is_type(json_member(entry, key), type) ||
		    !json_object_is_type(json_member(entry, "origin"), json_type_object))
			return false;
	return json_object_is_type(list, json_type_array);
}

static void append_all(struct json_object *all, const char *key, struct json_object *list)
{
	FOR_EACH_JSON (entry, list)
		json_object_array_add(json_member(all, key), json_object_get(entry));
}

const char *replies_add(struct replies *replies, struct json_object *reply)
{
	struct json_object *targets = json_member(reply, "targets");
	struct json_object *failed = json_member(reply, "failed");
	if (replies->merger && json_member(reply, "merged"))
		return merger_add_merged(replies->merger, reply);
	if (!are_entries(targets, "result", json_type_object) ||
	    (replies->merger && json_count(targets)))
		return "its 'targets' is damaged";
	if (!are_entries(failed, "reason", json_type_string))
		return "its 'failed' is damaged";
	append_all(replies->all, "targets", targets);
	append_all(replies->all, "failed", failed);
	return NULL;
}

// As one node has them, whichever answered first.
static int compare_entries(const void *a, const void *b)
{
	struct json_object *left = *(struct json_object *const *)a;
	struct json_object *right = *(struct json_object *const *)b;
	static const char *const keys[] = { "job", "step", "rank", "host" };
	FOR_EACH (key, keys, ARRAY_SIZE(keys)) {
		int order = strverscmp(json_member_text(json_member(left, "origin"), *key) ?: "",
				       json_member_text(json_member(right, "origin"), *key) ?: "");
		if (order)
			return order;
	}
	return strverscmp(json_member_text(left, "pid") ?: "",
			  json_member_text(right, "pid") ?: "");
}

struct json_object *replies_finish(struct replies *replies, struct json_object *failures,
				   bool narrowed)
{
	append_all(replies->all, "failed", failures);
	json_object_array_sort(json_member(replies->all, "targets"), compare_entries);
	json_object_array_sort(json_member(replies->all, "failed"), compare_entries);
	if (!replies->merger)
		return replies->all;
	FOR_EACH_JSON (failure, json_member(replies->all, "failed"))
		merger_add_failure(replies->merger, failure);
	struct json_object *merged = merger_finish(replies->merger, narrowed);
	merger_destroy(replies->merger);
	json_object_put(replies->all);
	return merged;
}

struct json_object *origin_of_node(const char *host, const char *job)
{
	return json_from_origin(
		&(struct latt_origin){ host, job, .rank = LATT_UNKNOWN, .size = LATT_UNKNOWN });
}
