#include "daemon/identity.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "proto/macros.h"

#define STATUS_LIMIT (1 << 20)

void identity_deinit(struct identity *identity)
{
	free(identity->groups);
	*identity = (struct identity){ 0 };
}

static bool add_group(struct identity *identity, gid_t group)
{
	gid_t *slot = ARRAY_APPEND(identity->groups, identity->group_count);
	if (slot)
		*slot = group;
	else
		identity_deinit(identity);
	return slot;
}

bool identity_copy(const struct identity *identity, struct identity *ret)
{
	*ret = *identity;
	ret->groups = NULL;
	ret->group_count = 0;
	FOR_EACH (group, identity->groups, identity->group_count)
		if (!add_group(ret, *group))
			return false;
	return true;
}

char *identity_read_status(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return file_read_all_at(AT_FDCWD, path, STATUS_LIMIT);
}

bool identity_from_status(const char *status, struct identity *ret)
{
	*ret = (struct identity){ .capabilities =
					  (uint64_t)file_field_number(status, "CapEff", 16, 0) };
	char *uid = (char *)file_field(status, "Uid"), *gid = (char *)file_field(status, "Gid");
	char *group = (char *)file_field(status, "Groups");
	if (!uid || !gid || !group)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(ret->uids); i++) {
		ret->uids[i] = (uid_t)strtoul(uid, &uid, 10);
		ret->gids[i] = (gid_t)strtoul(gid, &gid, 10);
	}
	for (group += strspn(group, " "); *group >= '0' && *group <= '9';
	     group += strspn(group, " "))
		if (!add_group(ret, (gid_t)strtoul(group, &group, 10)))
			return false;
	return true;
}

static struct json_object *json_from_ids(const unsigned int *ids, size_t count)
{
	struct json_object *list = json_object_new_array();
	FOR_EACH (id, ids, count)
		json_object_array_add(list, json_int(*id));
	return list;
}

struct json_object *identity_to_json(const struct identity *identity)
{
	struct json_object *object = json_object_new_object();
	json_add(object, "uids", json_from_ids(identity->uids, ARRAY_SIZE(identity->uids)));
	json_add(object, "gids", json_from_ids(identity->gids, ARRAY_SIZE(identity->gids)));
	json_add(object, "groups", json_from_ids(identity->groups, identity->group_count));
	json_add(object, "capabilities", json_object_new_uint64(identity->capabilities));
	json_add(object, "for_rule", json_object_new_boolean(identity->for_rule));
	return object;
}

// Anything else would read as 0, which is root.
static bool read_id(struct json_object *value, unsigned int *ret)
{
	int64_t id = json_object_get_int64(value);
	*ret = (unsigned int)id;
	return json_object_is_type(value, json_type_int) && id >= 0 && id < UINT32_MAX;
}

bool identity_from_json(struct json_object *object, struct identity *ret)
{
	*ret = (struct identity){ .capabilities = json_object_get_uint64(
					  json_member(object, "capabilities")),
				  .for_rule = json_member_int(object, "for_rule") };
	struct json_object *uids = json_member(object, "uids"), *gids = json_member(object, "gids");
	if (json_count(uids) != ARRAY_SIZE(ret->uids) || json_count(gids) != ARRAY_SIZE(ret->gids))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(ret->uids); i++)
		if (!read_id(json_object_array_get_idx(uids, i), &ret->uids[i]) ||
		    !read_id(json_object_array_get_idx(gids, i), &ret->gids[i]))
			return false;
	FOR_EACH_JSON (value, json_member(object, "groups")) {
		gid_t group;
		if (!read_id(value, &group) || !add_group(ret, group)) {
			identity_deinit(ret);
			return false;
		}
	}
	return true;
}

static bool has_same_ids(const struct identity *a, const struct identity *b)
{
	return memcmp(a->uids, b->uids, sizeof(a->uids)) == 0 &&
	       memcmp(a->gids, b->gids, sizeof(a->gids)) == 0 && a->for_rule == b->for_rule;
}

bool identity_is_same(const struct identity *a, const struct identity *b)
{
	return has_same_ids(a, b) && a->capabilities == b->capabilities &&
	       a->group_count == b->group_count &&
	       (!a->group_count ||
		memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0);
}

// The kernel keeps groups sorted.
bool identity_has_groups_of(const struct identity *identity, const struct identity *other)
{
	size_t at = 0;
	for (size_t i = 0; i < other->group_count; i++) {
		while (at < identity->group_count && identity->groups[at] != other->groups[i])
			at++;
		if (at == identity->group_count)
			return false;
	}
	return true;
}

// Other groups play no part in who may trace whom.
bool identity_covers(const struct identity *identity, const struct identity *owner)
{
	return identity->capabilities >> CAP_SYS_PTRACE & 1 ||
	       (has_same_ids(identity, owner) && !(owner->capabilities & ~identity->capabilities));
}

bool capabilities_allow_bpf(uint64_t capabilities)
{
	return (capabilities >> CAP_SYS_ADMIN |
		(capabilities >> CAP_BPF & capabilities >> CAP_PERFMON)) &
	       1;
}
