#include "cli/merge/parts.h"

#include <string.h>

#include "cli/message.h"
#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "profile/buffer.h"
#include "proto/macros.h"

const char *set_key_of(struct json_object *group)
{
	return set_key(json_member(group, set_key(true)));
}

void set_write(struct json_object *object, const char *key, struct ranges *set)
{
	AUTO_FREE char *text = ranges_text(set);
	if (!text)
		message_out_of_memory();
	json_add(object, key, json_object_new_string(text));
}

bool set_read(struct json_object *object, const char *key, struct ranges *set)
{
	struct json_object *text = json_member(object, key);
	return json_is_text(text) && ranges_parse(set, json_object_get_string(text));
}

bool set_is_valid(struct json_object *object, const char *key)
{
	AUTO_RANGES struct ranges set = { 0 };
	return set_read(object, key, &set);
}

int set_compare(struct ranges *a, struct ranges *b)
{
	uint32_t left = ranges_size(a), right = ranges_size(b);
	return left != right || !left ? COMPARE(left, right)
				      : COMPARE(a->each->first, b->each->first);
}

int text_compare(const char *a, const char *b)
{
	return a && b ? strverscmp(a, b) : !b - !a;
}

char *text_copy(const char *text)
{
	return text ? text_format("%s", text) : NULL;
}

uint32_t records_find(struct records *records, size_t record_size, const void *key, size_t size)
{
	uint32_t index = intern_add(&records->keys, key, size);
	if (index == INTERN_NONE || (index == records->count &&
				     !array_append(&records->each, &records->count, record_size)))
		message_out_of_memory();
	return index;
}

uint32_t records_find_texts(struct records *records, size_t record_size, const char *const *texts,
			    size_t count)
{
	AUTO_BUFFER struct buffer key = { 0 };
	FOR_EACH (text, texts, count) {
		buffer_append(&key, *text ? "+" : "-", 1);
		if (*text)
			buffer_append(&key, *text, strlen(*text) + 1);
	}
	if (key.failed)
		message_out_of_memory();
	return records_find(records, record_size, key.data, key.size);
}

void records_deinit(struct records *records)
{
	intern_deinit(&records->keys);
	free(records->each);
}

void *records_sorted(const struct records *records, size_t record_size,
		     int (*compare)(const void *, const void *))
{
	void **sorted = allocate((records->count + 1) * sizeof(void *));
	for (size_t i = 0; i < records->count; i++)
		sorted[i] = (char *)records->each + i * record_size;
	qsort(sorted, records->count, sizeof(void *), compare);
	return sorted;
}
