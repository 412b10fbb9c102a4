// Merging the replies of Stacks.
#include "cli/merge/places.h"

static void note_stuck_queue(struct group *group, uint32_t member, struct json_object *queue)
{
	const char *kernel = json_member_text(json_member(queue, "oldest_kernel"), "name");
	facts_note(&group->facts, member, "gpu_queue", "stuck", "a GPU queue is stuck%s%s",
		   kernel ? " at the kernel " : "", kernel ?: "");
}

static void add(struct group *group, uint32_t member, struct json_object *reply)
{
	int64_t pid = json_member_int(reply, "pid");
	FOR_EACH_JSON (thread, json_member(reply, "threads"))
		tree_add(&group->tree, member, json_member_int(thread, "tid") == pid,
			 json_member(thread, "frames"));
	FOR_EACH_JSON (deadlock, json_member(reply, "deadlocks"))
		facts_note(&group->facts, member, "deadlock", "threads",
			   "a deadlock of %zu threads", json_count(json_member(deadlock, "tids")));
	FOR_EACH_JSON (queue, json_member(reply, "stuck_queues"))
		note_stuck_queue(group, member, queue);
	group_note_gaps(group, member, reply);
}

static void finish(struct group *group, struct ranges *missing, struct json_object *object)
{
	struct json_object *odd = json_add(object, "odd", json_object_new_array());
	group_add_absent(group, missing, odd);
	group_add_findings(group, odd, "deadlock", "deadlock");
	group_add_findings(group, odd, "gpu_queue", "gpu_queue");
	places_write(group, json_add(object, "places", json_object_new_array()), odd);
	json_add(object, "tree", tree_write(&group->tree, set_key(group->ranked)));
}

const struct merge_kind merge_stacks = { "Stacks", "stacks", "brief", add, finish };
