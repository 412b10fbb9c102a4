#include "libattach/core/announcer.h"

#include <string.h>

#include "proto/macros.h"

#define NOTE_OWNER "lateattach"
#define NOTE_TYPE 1
#define ROLES_AT_ONCE 32

static bool read_announcer(const struct runtime_image *image, uint64_t address,
			   struct latt_announcer *ret)
{
	if (!READ_VALUE(image->reader, address, ret))
		return false;
	ret->name[sizeof(ret->name) - 1] = ret->version[sizeof(ret->version) - 1] = '\0';
	return true;
}

bool announcer_name_is_valid(const char *name)
{
	size_t length = strlen(name), dot = 0;
	while (dot < length && name[dot] != '.')
		dot++;
	return dot < length && length < sizeof(((struct announcer *)0)->name);
}

struct search {
	const struct runtime_image *image;
	const struct elf_segments *segments;
	struct announcer *found;
	size_t count;
};

static bool take_note(void *context, uint64_t address, const void *content, size_t size)
{
	struct search *search = context;
	struct announcer *found = &search->found[search->count++];
	*found = (struct announcer){ 0 };
	if (size == sizeof(int32_t))
		found->address = address + (uint64_t)(int32_t)int_at(content, 0);
	struct latt_announcer copy;
	if (found->address % sizeof(void *) == 0 &&
	    elf_segments_hold(search->segments, found->address, sizeof(copy), PF_R | PF_W) &&
	    read_announcer(search->image, found->address, &copy) && copy.specification &&
	    announcer_name_is_valid(copy.name))
		memcpy(found->name, copy.name, sizeof(found->name));
	return search->count == MAX_ANNOUNCERS;
}

size_t announcers_find(const struct runtime_image *image, struct announcer ret[MAX_ANNOUNCERS])
{
	struct elf_segments segments;
	struct search search = { image, &segments, ret };
	if (!image->entry.proxy && link_entry_segments(image->reader, &image->entry, &segments))
		elf_note_search(image->reader, &segments, NOTE_OWNER, NOTE_TYPE, take_note,
				&search);
	return search.count;
}

static void describe(const struct runtime_image *image, struct runtime_facts *ret)
{
	struct latt_announcer copy;
	_Static_assert(sizeof(copy.version) == sizeof(ret->version), "it is copied whole");
	if (read_announcer(image, ret->state_at, &copy))
		memcpy(ret->version, copy.version, sizeof(ret->version));
}

static enum latt_runtime_state read_state(const struct runtime_image *image,
					  const struct runtime_facts *facts)
{
	static const enum latt_runtime_state states[] = {
		[LATT_ANNOUNCER_LOADED] = LATT_RUNTIME_LOADED,
		[LATT_ANNOUNCER_STARTED] = LATT_RUNTIME_INITIALISED,
		[LATT_ANNOUNCER_STOPPED] = LATT_RUNTIME_FINALISED,
	};
	struct latt_announcer copy;
	return read_announcer(image, facts->state_at, &copy) && copy.state < ARRAY_SIZE(states)
		       ? states[copy.state]
		       : LATT_RUNTIME_UNKNOWN;
}

static void read_api(const struct runtime_image *image, const struct runtime_facts *facts,
		     struct runtime_run *ret)
{
	ret->api = read_word_or_0(image->reader,
				  facts->state_at + offsetof(struct latt_announcer, api));
}

void announcer_row(const struct announcer *announcer, struct runtime_row *row_ret,
		   struct runtime_facts *facts_ret)
{
	*row_ret = (struct runtime_row){ announcer->name, "announced", .describe = describe,
					 .state = read_state, .run = read_api };
	*facts_ret = (struct runtime_facts){ .state_at = announcer->address };
}

bool announcer_walk_roles(const struct runtime_image *image, uint64_t address,
			  announced_role_visitor *visit, void *context)
{
	struct latt_announcer copy;
	struct latt_announced_role roles[ROLES_AT_ONCE];
	if (!read_announcer(image, address, &copy))
		return false;
	if (copy.state != LATT_ANNOUNCER_STARTED || !copy.role_count)
		return true;
	if (copy.role_count > MAX_ANNOUNCED_ROLES ||
	    !runtime_owns(image, (uint64_t)copy.roles, copy.role_count * sizeof(*roles), PF_R))
		return false;
	for (size_t at = 0; at < copy.role_count; at += ROLES_AT_ONCE) {
		size_t count = LESSER(copy.role_count - at, ROLES_AT_ONCE);
		if (!read_bytes(image->reader, (uint64_t)copy.roles + at * sizeof(*roles), roles,
				count * sizeof(*roles)))
			return false;
		FOR_EACH (role, roles, count) {
			role->name[sizeof(role->name) - 1] = '\0';
			if (role->tid > 0)
				visit(context, role->tid, role->name);
		}
	}
	return true;
}
