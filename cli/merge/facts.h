// What holds of which members: that the library libz has some build, say.
#pragma once

#include "cli/merge/parts.h"

struct fact {
	char *part, *name, *value;
	struct ranges members;
};

// Zeros are none.
struct facts {
	struct records records;
};

void facts_deinit(struct facts *facts);

// The set is empty at first, and may move at the next call.
struct ranges *facts_members(struct facts *facts, const char *part, const char *name,
			     const char *value);
// A NULL `name` notes nothing.
__attribute__((format(printf, 5, 6))) void facts_note(struct facts *facts, uint32_t member,
						      const char *part, const char *name,
						      const char *value_format, ...);
// By part and name.
int facts_compare_subjects(const struct fact *a, const struct fact *b);
// In that order, and then the rarest first. NULL ends them. To be freed.
struct fact **facts_in_order(struct facts *facts);

// [{"part", "name", "differs", "values": [{"value", KEY}]}], where those of `all` that have no such
// fact have the value null.
struct json_object *facts_write(struct facts *facts, const char *key, struct ranges *all);
bool facts_are_valid(struct json_object *list, const char *key);
void facts_read(struct facts *facts, struct json_object *list, const char *key);
