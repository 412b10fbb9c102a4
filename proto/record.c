#include "proto/record.h"

#include <string.h>

#include "proto/macros.h"
#include "proto/schema.h"

// A record is this header, the tool's name, the schema's fields and, for a tool's own record,
// (name, type, value) triples. A string is a 32-bit size that counts its NUL (0 for NULL), then
// its bytes.
struct record_header {
	uint16_t kind;
	uint8_t replayed;
	uint8_t ours;
	uint32_t field_count;
	uint64_t id;
	int64_t time_ns;
};

struct writer {
	const struct record_space *space;
	unsigned char *first;
	size_t room, at;
};

static void put_in_parts(const struct record_space *space, size_t at, const void *data, size_t size)
{
	if (at < space->first_size) {
		size_t part = LESSER(size, space->first_size - at);
		memcpy(space->first + at, data, part);
		data = (const char *)data + part;
		size -= part;
		at += part;
	}
	if (size && at - space->first_size < space->second_size) {
		at -= space->first_size;
		memcpy(space->second + at, data, LESSER(size, space->second_size - at));
	}
}

// Tracing spends most of its time here. Inlined, a word that fits is one store.
#define HOT static inline __attribute__((always_inline))

HOT void put(struct writer *writer, const void *data, size_t size)
{
	if (writer->at + size <= writer->room)
		__builtin_memcpy(writer->first + writer->at, data, size);
	else
		put_in_parts(writer->space, writer->at, data, size);
	writer->at += size;
}

HOT void put_string(struct writer *writer, const char *string)
{
	uint32_t size = string ? (uint32_t)strlen(string) + 1 : 0;
	put(writer, &size, sizeof(size));
	if (size)
		put(writer, string, size);
}

// `value` is the address of a word.
HOT void put_value(struct writer *writer, enum latt_field_type type, const void *value)
{
	if (type == LATT_FIELD_STRING)
		put_string(writer, *(const char *const *)value);
	else
		put(writer, value, sizeof(uint64_t));
}

size_t record_encode(const struct latt_event *event, const struct record_space *space)
{
	struct writer writer = { space, space->first, space->first_size };
	struct record_header header = {
		.kind = (uint16_t)event->kind,
		.replayed = event->replayed,
		.ours = event->ours,
		.field_count = event->kind == LATT_EVENT_RECORD ? event->record.field_count : 0,
		.id = event->id,
		.time_ns = event->time_ns,
	};
	put(&writer, &header, sizeof(header));
	put_string(&writer, event->tool);
	for (const struct schema_field *f = schema_find(event->kind)->fields; f->name; f++)
		put_value(&writer, f->type, (const char *)event + f->offset);
	for (uint32_t i = 0; i < header.field_count; i++) {
		const struct latt_field *field = &event->record.fields[i];
		uint32_t type = field->type;
		put_string(&writer, field->name);
		put(&writer, &type, sizeof(type));
		put_value(&writer, field->type, &field->address);
	}
	return writer.at;
}

HOT size_t size_of_value(enum latt_field_type type, const void *value)
{
	if (type != LATT_FIELD_STRING)
		return sizeof(uint64_t);
	const char *string = *(const char *const *)value;
	return sizeof(uint32_t) + (string ? strlen(string) + 1 : 0);
}

size_t record_size(const struct latt_event *event)
{
	size_t size = sizeof(struct record_header) + size_of_value(LATT_FIELD_STRING, &event->tool);
	for (const struct schema_field *f = schema_find(event->kind)->fields; f->name; f++)
		size += size_of_value(f->type, (const char *)event + f->offset);
	if (event->kind != LATT_EVENT_RECORD)
		return size;
	FOR_EACH (field, event->record.fields, event->record.field_count)
		size += size_of_value(LATT_FIELD_STRING, &field->name) + sizeof(uint32_t) +
			size_of_value(field->type, &field->address);
	return size;
}

struct cursor {
	const char *at;
	size_t left;
};

static bool take(struct cursor *cursor, void *ret, size_t size)
{
	if (size > cursor->left)
		return false;
	if (ret)
		memcpy(ret, cursor->at, size);
	cursor->at += size;
	cursor->left -= size;
	return true;
}

static bool take_string(struct cursor *cursor, const char **ret)
{
	uint32_t size;
	if (!take(cursor, &size, sizeof(size)))
		return false;
	*ret = size ? cursor->at : NULL;
	return !size || (take(cursor, NULL, size) && cursor->at[-1] == '\0');
}

static bool take_value(struct cursor *cursor, uint32_t type, struct latt_field *ret)
{
	if (type < LATT_FIELD_INT || type > LATT_FIELD_STRING)
		return false;
	ret->type = type;
	if (type == LATT_FIELD_STRING)
		return take_string(cursor, &ret->string);
	return take(cursor, &ret->address, sizeof(ret->address));
}

bool record_decode(const void *data, size_t size, struct latt_field *fields, struct latt_event *ret)
{
	struct cursor cursor = { data, size };
	struct record_header header;
	if (!take(&cursor, &header, sizeof(header)) || !schema_find(header.kind))
		return false;
	*ret = (struct latt_event){
		.kind = header.kind,
		.replayed = header.replayed != 0,
		.ours = header.ours != 0,
		.id = header.id,
		.time_ns = header.time_ns,
	};
	if (!take_string(&cursor, &ret->tool))
		return false;
	for (const struct schema_field *f = schema_find(header.kind)->fields; f->name; f++) {
		struct latt_field value;
		if (!take_value(&cursor, f->type, &value))
			return false;
		schema_set(f, ret, &value);
	}
	if (header.kind != LATT_EVENT_RECORD)
		return true;
	if (!fields || header.field_count > LATT_MAX_FIELDS)
		return false;
	for (uint32_t i = 0; i < header.field_count; i++) {
		uint32_t type;
		if (!take_string(&cursor, &fields[i].name) || !fields[i].name ||
		    !take(&cursor, &type, sizeof(type)) || !take_value(&cursor, type, &fields[i]))
			return false;
	}
	ret->record.fields = fields;
	ret->record.field_count = header.field_count;
	return true;
}
