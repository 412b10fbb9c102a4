#include "proto/record.h"

#include <string.h>

#include "proto/macros.h"
#include "proto/schema.h"

// A record is made of 64-bit words: this header, the tool's name, a (name, type, value) triple for
// each field of a tool's own, and the schema's fields. A string is its bytes, and then from one to
// eight zeros.
//
// The writer may be of another release, with fewer of the schema's fields or more. So the header
// counts them, and they come last.
struct record_header {
	union record_kind {
		uint64_t word;
		struct {
			uint16_t kind;
			uint8_t replayed;
			uint8_t ours;
			uint16_t own_count;
			uint16_t field_count;
		};
	} first;
	uint64_t id;
	int64_t time_ns;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a string's first byte is the lowest");

#define WORD sizeof(uint64_t)
#define NO_STRING 0x100 // No string has a byte after its end.
#define SMALLEST_PAGE 4096

// Tracing spends most of its time here. A string is read by words, and so past its end, but never
// past its page.
#define READS_WORDS __attribute__((no_sanitize_address))
#define HOT READS_WORDS static inline __attribute__((always_inline))

typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;

struct writer {
	const struct record_space *space;
	unsigned char *first;
	size_t room, at;
};

// The lowest bit that is set is the top one of the first zero byte.
HOT uint64_t find_zero(uint64_t word)
{
	const uint64_t ones = 0x0101010101010101;
	return (word - ones) & ~word & ones << 7;
}

HOT void put(struct writer *writer, uint64_t word)
{
	if (__builtin_expect(writer->at < writer->room, 1))
		__builtin_memcpy(writer->first + writer->at, &word, WORD);
	else if (writer->at - writer->room < writer->space->second_size)
		__builtin_memcpy(writer->space->second + (writer->at - writer->room), &word, WORD);
	writer->at += WORD;
}

HOT uint64_t read_text(const char *text)
{
	if (__builtin_expect((uintptr_t)text % SMALLEST_PAGE <= SMALLEST_PAGE - WORD, 1))
		return *(const any_word *)text;
	uint64_t word = 0;
	for (size_t i = 0; i < WORD && text[i]; i++)
		word |= (uint64_t)(unsigned char)text[i] << i * 8;
	return word;
}

HOT void put_string(struct writer *writer, const char *string)
{
	if (!string) {
		put(writer, NO_STRING);
		return;
	}
	uint64_t word, zero;
	for (; word = read_text(string), !(zero = find_zero(word)); string += WORD)
		put(writer, word);
	put(writer, word & (zero ^ (zero - 1)));
}

HOT void put_value(struct writer *writer, struct latt_field value)
{
	if (value.type == LATT_FIELD_STRING)
		put_string(writer, value.string);
	else
		put(writer, value.address);
}

READS_WORDS size_t record_encode_from(const char *tool, const struct latt_event *event,
				      const struct record_space *space)
{
	struct writer writer = { space, space->first, space->first_size };
	const struct schema_event *schema = &schema_events[event->kind];
	union record_kind first = {
		.kind = (uint16_t)event->kind,
		.replayed = event->replayed,
		.ours = event->ours,
		.own_count = event->kind == LATT_EVENT_RECORD ? event->record.field_count : 0,
		.field_count = schema->field_count,
	};
	put(&writer, first.word);
	put(&writer, event->id);
	put(&writer, (uint64_t)event->time_ns);
	put_string(&writer, tool);
	for (uint32_t i = 0; i < first.own_count; i++) {
		const struct latt_field *field = &event->record.fields[i];
		put_string(&writer, field->name);
		put(&writer, field->type);
		put_value(&writer, *field);
	}
	for (const struct schema_field *f = schema->fields; f->name; f++)
		put_value(&writer, schema_get(f, event));
	return writer.at;
}

struct cursor {
	const char *at, *end;
};

HOT bool take(struct cursor *cursor, void *ret, size_t size)
{
	if (size > (size_t)(cursor->end - cursor->at))
		return false;
	__builtin_memcpy(ret, cursor->at, size);
	cursor->at += size;
	return true;
}

HOT bool take_string(struct cursor *cursor, const char **ret)
{
	const char *start = cursor->at;
	uint64_t word;
	do
		if (!take(cursor, &word, WORD))
			return false;
	while (!find_zero(word));
	*ret = word == NO_STRING ? NULL : start;
	return true;
}

HOT bool take_value(struct cursor *cursor, uint64_t type, struct latt_field *ret)
{
	if (type < LATT_FIELD_INT || type > LATT_FIELD_REAL)
		return false;
	ret->type = type;
	if (type == LATT_FIELD_STRING)
		return take_string(cursor, &ret->string);
	return take(cursor, &ret->address, WORD);
}

HOT bool take_own_fields(struct cursor *cursor, size_t count, struct latt_field *fields,
			 struct latt_event *ret)
{
	if (!fields || count > LATT_MAX_FIELDS)
		return false;
	FOR_EACH (field, fields, count) {
		uint64_t type;
		if (!take_string(cursor, &field->name) || !field->name ||
		    !take(cursor, &type, WORD) || !take_value(cursor, type, field))
			return false;
	}
	ret->record.fields = fields;
	ret->record.field_count = count;
	return true;
}

// An address or a string is zero already.
static void set_unknown(const struct schema_field *field, struct latt_event *event)
{
	if (field->type == LATT_FIELD_INT)
		schema_set(field, event, &(struct latt_field){ .integer = LATT_UNKNOWN });
	else if (field->type == LATT_FIELD_REAL)
		schema_set(field, event, &(struct latt_field){ .real = __builtin_nan("") });
}

READS_WORDS bool record_decode(const void *data, size_t size, struct latt_field *fields,
			       struct latt_event *ret)
{
	struct cursor cursor = { data, (const char *)data + size };
	struct record_header header;
	if (!take(&cursor, &header, sizeof(header)) || !schema_find(header.first.kind))
		return false;
	// The compiler would clear so much with a string instruction, which is slow to start.
	for (size_t at = 0; at < sizeof(*ret); at += WORD)
		*(volatile any_word *)((char *)ret + at) = 0;
	ret->kind = header.first.kind;
	ret->replayed = header.first.replayed != 0;
	ret->ours = header.first.ours != 0;
	ret->id = header.id;
	ret->time_ns = header.time_ns;
	if (!take_string(&cursor, &ret->tool))
		return false;
	if (ret->kind == LATT_EVENT_RECORD &&
	    !take_own_fields(&cursor, header.first.own_count, fields, ret))
		return false;
	const struct schema_event *schema = &schema_events[ret->kind];
	const struct schema_field *field = schema->fields;
	for (size_t left = LESSER(header.first.field_count, schema->field_count); left; left--) {
		struct latt_field value;
		if (!take_value(&cursor, field->type, &value))
			return false;
		schema_set(field++, ret, &value);
	}
	for (; field->name; field++)
		set_unknown(field, ret);
	return true;
}

bool record_is_of_later_kind(const void *data, size_t size)
{
	struct record_header header;
	return take(&(struct cursor){ data, (const char *)data + size }, &header, sizeof(header)) &&
	       header.first.kind >= SCHEMA_KIND_LIMIT;
}
