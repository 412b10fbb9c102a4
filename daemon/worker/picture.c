#include "daemon/worker/picture.h"

#include <linkhash.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/worker/worker.h"
#include "libattach/base/scope.h"
#include "proto/hash.h"
#include "proto/schema.h"

#define FIRST_TABLE_SIZE 64

static char *print_without_seq(struct json_object *event, size_t *size_ret)
{
	char *text = NULL;
	FILE *stream = open_memstream(&text, size_ret);
	json_object_object_del(event, "seq");
	if (stream)
		json_print_bare(event, stream);
	if (!stream || fclose(stream) != 0)
		_exit(EXIT_FAILURE);
	return text;
}

struct entry *entry_create(struct json_object *event)
{
	size_t size;
	AUTO_FREE char *text = print_without_seq(event, &size);
	const char *tool = json_member_text(event, "tool");
	struct entry *entry = worker_allocate(sizeof(*entry) + size);
	*entry = (struct entry){ .references = 1,
				 .pid = json_member_int(event, "pid"),
				 .tool = tool ? hash_bytes(0, tool, strlen(tool)) : 0,
				 .id = (uint64_t)json_member_int(event, "id"),
				 .library = (uint64_t)json_member_int(event, "library"),
				 .kind = schema_kind_named(json_member_text(event, "event") ?: ""),
				 .size = sizeof(*entry) + size };
	entry->lost = entry->kind == LATT_EVENT_LOST ? json_member_int(event, "count") : 0;
	memcpy(entry->members, text + 1, size);
	json_object_put(event);
	return entry;
}

struct entry *entry_hold(struct entry *entry)
{
	entry->references++;
	return entry;
}

void entry_release(struct entry *entry)
{
	if (entry && !--entry->references)
		free(entry);
}

static struct json_object *parse(const struct entry *entry)
{
	AUTO_FREE char *text = worker_allocate(entry->size);
	snprintf(text, entry->size, "{%s", entry->members);
	return json_tokener_parse(text);
}

struct entry *entry_as_replayed(const struct entry *birth)
{
	struct json_object *event = parse(birth);
	json_object_object_add(event, "replayed", json_object_new_boolean(true));
	return entry_create(event);
}

struct entry *entry_as_death(const struct entry *birth)
{
	const struct schema_event *death = schema_find(schema_events[birth->kind].ended_by);
	if (!death)
		return NULL;
	struct json_object *event = parse(birth);
	json_object_object_add(event, "time_ns", NULL);
	json_object_object_add(event, "event", json_text(death->name));
	json_object_object_add(event, "replayed", json_object_new_boolean(false));
	return entry_create(event);
}

// A TLS module goes by its library, with which it ends. A process has one phase at a time.
static uint64_t name_of(const struct entry *entry)
{
	if (entry->kind == LATT_EVENT_PROCESS_PHASE)
		return 0;
	return entry->kind == LATT_EVENT_TLS_MODULE ? entry->library : entry->id;
}

static unsigned long hash(const void *key)
{
	const struct entry *entry = key;
	return hash_word(hash_word(entry->tool + entry->kind, (uint64_t)entry->pid),
			 name_of(entry));
}

static int is_same(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return a->kind == b->kind && a->pid == b->pid && a->tool == b->tool &&
	       name_of(a) == name_of(b);
}

static void release_slot(struct lh_entry *slot)
{
	entry_release(lh_entry_k(slot));
}

void picture_init(struct picture *picture)
{
	*picture = (struct picture){ lh_table_new(FIRST_TABLE_SIZE, release_slot, hash, is_same) };
	if (!picture->table)
		_exit(EXIT_FAILURE);
}

void picture_deinit(struct picture *picture)
{
	lh_table_free(picture->table);
}

bool picture_has(const struct picture *picture, const struct entry *entry)
{
	return lh_table_lookup_entry(picture->table, entry);
}

bool picture_is_empty(const struct picture *picture)
{
	return !picture->table->count;
}

static void bury(struct picture *picture, const struct entry *death)
{
	struct entry birth = { .pid = death->pid, .tool = death->tool, .id = death->id };
	birth.library = death->id;
	for (birth.kind = 1; birth.kind < SCHEMA_KIND_LIMIT; birth.kind++)
		if (schema_find(birth.kind) && (schema_events[birth.kind].ended_by == death->kind ||
						(death->kind == LATT_EVENT_LIBRARY_UNLOAD &&
						 schema_events[birth.kind].ends_with_library)))
			lh_table_delete(picture->table, &birth);
}

static void forget_process(struct picture *picture, int64_t pid)
{
	struct lh_entry *slot, *next;
	lh_foreach_safe (picture->table, slot, next)
		if (((const struct entry *)lh_entry_k(slot))->pid == pid)
			lh_table_delete_entry(picture->table, slot);
}

// json-c's table only marks a slot as freed, and every miss then probes past it.
static void renew_if_worn(struct picture *picture)
{
	if (++picture->changes < (size_t)picture->table->size / 4)
		return;
	picture->changes = 0;
	if (lh_table_resize(picture->table, FIRST_TABLE_SIZE + 4 * picture->table->count) != 0)
		_exit(EXIT_FAILURE);
}

void picture_apply(struct picture *picture, struct entry *entry)
{
	if (!entry->kind)
		return;
	if (entry->kind == LATT_EVENT_PROCESS_EXEC || entry->kind == LATT_EVENT_PROCESS_EXIT) {
		forget_process(picture, entry->pid);
	} else if (entry->kind == LATT_EVENT_REPLAY_END ||
		   entry->kind == LATT_EVENT_PROCESS_PHASE ||
		   (schema_is_birth(entry->kind) && !picture_has(picture, entry))) {
		lh_table_delete(picture->table, entry);
		renew_if_worn(picture);
		if (lh_table_insert(picture->table, entry_hold(entry), NULL) != 0)
			_exit(EXIT_FAILURE);
	} else if (entry->id) {
		bury(picture, entry);
	}
}

struct entry **picture_list(const struct picture *picture, size_t *count_ret)
{
	struct entry **entries =
		worker_allocate(((size_t)picture->table->count + 1) * sizeof(struct entry *));
	struct lh_entry *slot;
	*count_ret = 0;
	lh_foreach (picture->table, slot)
		entries[(*count_ret)++] = entry_hold(lh_entry_k(slot));
	return entries;
}
