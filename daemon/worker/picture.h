// Events as a feed keeps them, and what is alive after a run of them. All need the worker's lock.
#pragma once

#include "proto/json.h"

struct entry {
	size_t references;
	int64_t seq, pid, lost;
	uint64_t tool, id, library;
	enum latt_event_kind kind; // 0 for one that the schema lacks.
	size_t size;
	char members[]; // Its text, from after its `seq`.
};

// This one needs no lock. It takes the event.
struct entry *entry_create(struct json_object *event);
struct entry *entry_hold(struct entry *entry);
// Accepts NULL.
void entry_release(struct entry *entry);

// Copies, to be released: a birth as a replay tells it, and the death that ends it. An object that
// has no event of its death gives NULL.
struct entry *entry_as_replayed(const struct entry *birth);
struct entry *entry_as_death(const struct entry *birth);

// The births of the living, oldest first, and each process's last replay_end.
struct picture {
	struct lh_table *table;
	size_t changes;
};

void picture_init(struct picture *picture);
void picture_deinit(struct picture *picture);

void picture_apply(struct picture *picture, struct entry *entry);
bool picture_has(const struct picture *picture, const struct entry *entry);
bool picture_is_empty(const struct picture *picture);

// The entries, held, in an array to be freed.
struct entry **picture_list(const struct picture *picture, size_t *count_ret);
