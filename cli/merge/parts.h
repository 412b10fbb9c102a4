// Small things that the parts of a merger share. Each exits if memory runs out.
#pragma once

#include "cli/text.h"
#include "profile/intern.h"
#include "proto/json.h"
#include "proto/macros.h"
#include "proto/ranges.h"

// What a group's sets are called in JSON.
static inline const char *set_key(bool ranked)
{
	return ranked ? "ranks" : "pids";
}

// That, for a group in JSON.
const char *set_key_of(struct json_object *group);
void set_write(struct json_object *object, const char *key, struct ranges *set);
// Adds to `set`. Returns false if the object has no such set.
bool set_read(struct json_object *object, const char *key, struct ranges *set);
bool set_is_valid(struct json_object *object, const char *key);
// The smaller first, and then the one that begins earlier.
int set_compare(struct ranges *a, struct ranges *b);

// NULL comes first.
int text_compare(const char *a, const char *b);
char *text_copy(const char *text);

// Records of one size, each found by a key of bytes. Zeros are an empty table.
struct records {
	struct intern keys;
	size_t count;
	void *each;
};

// Returns the index of the key's record, which is zeros if it is new. The others may then move.
uint32_t records_find(struct records *records, size_t record_size, const void *key, size_t size);
// The key is these texts, each of which may be NULL.
uint32_t records_find_texts(struct records *records, size_t record_size, const char *const *texts,
			    size_t count);
void records_deinit(struct records *records);
// Pointers to all of them in that order, and then NULL. `compare` gets pointers to such pointers.
// To be freed.
void *records_sorted(const struct records *records, size_t record_size,
		     int (*compare)(const void *, const void *));
