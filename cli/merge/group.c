#include "cli/merge/group.h"

#include <string.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

struct json_object *group_add_finding(const struct group *group, struct json_object *list,
				      const char *kind, struct ranges *set, const char *detail)
{
	if (!set->count)
		return NULL;
	struct json_object *finding = json_append_object(list);
	json_add(finding, "kind", json_text(kind));
	set_write(finding, set_key(group->ranked), set);
	json_add(finding, "detail", json_text(detail));
	return finding;
}

void group_add_findings(struct group *group, struct json_object *list, const char *part,
			const char *kind)
{
	AUTO_FREE struct fact **facts = facts_in_order(&group->facts);
	for (struct fact **fact = facts; *fact; fact++)
		if (strcmp((*fact)->part, part) == 0)
			group_add_finding(group, list, kind ?: (*fact)->name, &(*fact)->members,
					  (*fact)->value);
}

void group_add_absent(struct group *group, struct ranges *missing, struct json_object *list)
{
	group_add_finding(group, list, "missing", missing,
			  "no process was found: it has ended, or its node did not answer");
	group_add_finding(group, list, "failed", &group->failed, "it could not be read");
}

void group_note_gaps(struct group *group, uint32_t member, struct json_object *reply)
{
	FOR_EACH_JSON (gap, json_member(reply, "incomplete"))
		facts_note(&group->facts, member, "incomplete", json_member_text(gap, "part"), "%s",
			   json_member_text(gap, "reason") ?: "");
}
