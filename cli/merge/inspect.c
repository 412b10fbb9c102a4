// Merging the replies of Inspect.
#include <string.h>

#include "cli/merge/group.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/strings.h"

static const char *text_of(struct json_object *object, const char *key)
{
	return json_member_text(object, key) ?: "unknown";
}

// Its name has no version, so that libz.so.1 and libz-3f2a.so.2 are two values of one fact.
static void note_library(struct facts *facts, uint32_t member, struct json_object *library)
{
	const char *path = json_member_text(library, "path");
	if (!path || json_member_int(library, "ours"))
		return;
	AUTO_FREE char *name = text_copy(path_base_name(path));
	for (char *at = name; *at; at++)
		if (has_prefix(at, ".so") || (at[0] == '-' && at[1] >= '0' && at[1] <= '9'))
			*at = '\0';
	facts_note(facts, member, "library", name, "%s, build %.12s", path,
		   text_of(library, "build_id"));
}

static void note_gpu(struct facts *facts, uint32_t member, struct json_object *gpu)
{
	FOR_EACH_JSON (agent, json_member(gpu, "agents"))
		facts_note(facts, member, "gpu", "agent", "%s", text_of(agent, "name"));
	FOR_EACH_JSON (usage, json_member(gpu, "usage"))
		if (json_member_int(usage, "value"))
			facts_note(facts, member, "gpu", "in use", "%s %s",
				   text_of(usage, "driver"), text_of(usage, "device"));
	static const char *const counted[] = { "queues", "code_objects" };
	FOR_EACH (key, counted, ARRAY_SIZE(counted))
		if (json_count(json_member(gpu, *key)))
			facts_note(facts, member, "gpu", *key, "%zu",
				   json_count(json_member(gpu, *key)));
}

static void add(struct group *group, uint32_t member, struct json_object *reply)
{
	struct facts *facts = &group->facts;
	static const char *const basics[] = { "exe", "libc", "phase" };
	FOR_EACH (key, basics, ARRAY_SIZE(basics))
		facts_note(facts, member, "process", *key, "%s",
			   text_of(json_member(reply, "process"), *key));
	if (json_member(reply, "threads"))
		facts_note(facts, member, "process", "threads", "%zu",
			   json_count(json_member(reply, "threads")));
	FOR_EACH_JSON (space, json_member(reply, "namespaces"))
		FOR_EACH_JSON (library, json_member(space, "libraries"))
			note_library(facts, member, library);
	FOR_EACH_JSON (runtime, json_member(reply, "runtimes"))
		facts_note(facts, member, "runtime", json_member_text(runtime, "name"),
			   "%s, version %s, %s", text_of(runtime, "implementation"),
			   text_of(runtime, "version"), text_of(runtime, "state"));
	FOR_EACH_JSON (tool, json_member(reply, "tools"))
		facts_note(facts, member, "tool", json_member_text(tool, "name"), "%s",
			   json_member_int(tool, "kept") ? "kept" : "attached");
	note_gpu(facts, member, json_member(reply, "gpu"));
	FOR_EACH_JSON (conflict, json_member(reply, "conflicts"))
		facts_note(facts, member, "conflict", json_member_text(conflict, "kind"), "%s",
			   text_of(conflict, "detail"));
	group_note_gaps(group, member, reply);
}

static void find_shared_cores(struct group *group, const struct host *host,
			      struct json_object *list)
{
	struct facts cores = { 0 };
	FOR_EACH (process, host->processes, host->count)
		facts_note(&cores, process->rank, "core", process->core,
			   "they are pinned to one core of %s, CPU %s", host->name ?: "their host",
			   process->core ?: "");
	AUTO_FREE struct fact **sorted = facts_in_order(&cores);
	for (struct fact **core = sorted; *core; core++)
		if (ranges_size(&(*core)->members) > 1)
			group_add_finding(group, list, "shared_core", &(*core)->members,
					  (*core)->value);
	facts_deinit(&cores);
}

static void finish(struct group *group, struct ranges *missing, struct json_object *object)
{
	group_add_absent(group, missing, json_add(object, "odd", json_object_new_array()));
	struct json_object *conflicts = json_add(object, "conflicts", json_object_new_array());
	group_add_findings(group, conflicts, "conflict", NULL);
	AUTO_FREE struct host **hosts = hosts_in_order(&group->hosts);
	for (struct host **host = hosts; *host; host++)
		find_shared_cores(group, *host, conflicts);
}

const struct merge_kind merge_inspect = { "Inspect", "inspect", NULL, add, finish };
