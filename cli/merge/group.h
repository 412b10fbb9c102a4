// The processes that are compared with each other: the ranks of one step of a job, or those of one
// host that have no rank. Each is a `member`, known by its rank or else by its process id.
#pragma once

#include "cli/merge/facts.h"
#include "cli/merge/hosts.h"
#include "cli/merge/tree.h"

struct group {
	bool ranked;
	char *job, *step; // If it is ranked; NULL where unknown.
	char *host;	  // Likewise, if it is not.
	int64_t size;	  // The number of ranks that the job has, or 0.
	struct ranges members, failed;
	struct hosts hosts;
	struct facts facts;
	struct tree tree;
};

// What is particular to the replies of one method.
struct merge_kind {
	const char *method, *name;
	const char
		*saving; // A boolean parameter that leaves out what a merged view can do without.
	void (*add)(struct group *group, uint32_t member, struct json_object *reply);
	// Adds its own keys to the group's JSON. `missing` are ranks that should have been there.
	void (*finish)(struct group *group, struct ranges *missing, struct json_object *object);
};

extern const struct merge_kind merge_stacks, merge_inspect;

// Appends {"kind", SET, "detail"} to a list such as `odd`, and returns it; unless the set is empty.
struct json_object *group_add_finding(const struct group *group, struct json_object *list,
				      const char *kind, struct ranges *set, const char *detail);
// One of those for each fact of that part. A NULL `kind` stands for the fact's name.
void group_add_findings(struct group *group, struct json_object *list, const char *part,
			const char *kind);
// Likewise for those that are missing, and those that have failed.
void group_add_absent(struct group *group, struct ranges *missing, struct json_object *list);
// Notes the reasons in a reply's `incomplete` as facts.
void group_note_gaps(struct group *group, uint32_t member, struct json_object *reply);
