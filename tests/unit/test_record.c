// Events to bytes and back, whatever has happened to the bytes.
#include <math.h>

#include "proto/record.h"
#include "proto/schema.h"
#include "tests/unit/unit.h"

#define ROOM 1024

static const struct latt_field own_fields[] = {
	{ "count", LATT_FIELD_INT, { .integer = -7 } },
	{ "where", LATT_FIELD_ADDRESS, { .address = UINT64_MAX } },
	{ "text", LATT_FIELD_STRING, { .string = "words" } },
	{ "none", LATT_FIELD_STRING, { .string = NULL } },
};

// An event of any kind, with a different value in each field.
static struct latt_event sample(uint32_t kind)
{
	struct latt_event event = {
		.kind = kind, .replayed = kind & 1, .ours = kind & 2, .id = 100 + kind, .time_ns = 5
	};
	event.tool = kind & 4 ? "tool" : NULL;
	for (const struct schema_field *field = schema_events[kind].fields; field->name; field++) {
		struct latt_field value = { .address = field->offset };
		if (field->type == LATT_FIELD_STRING)
			value.string = field->name;
		schema_set(field, &event, &value);
	}
	if (kind == LATT_EVENT_RECORD) {
		event.record.fields = own_fields;
		event.record.field_count = ARRAY_SIZE(own_fields);
	}
	return event;
}

static size_t encode(const struct latt_event *event, unsigned char bytes[ROOM])
{
	size_t size = record_encode(event, &(struct record_space){ bytes, ROOM, NULL, 0 });
	assert_int_equal(size, record_size(event));
	assert_true(size <= ROOM);
	return size;
}

static void assert_same_value(const struct latt_field *got, const struct latt_field *sent)
{
	assert_string_equal(got->name, sent->name);
	assert_int_equal(got->type, sent->type);
	if (sent->type == LATT_FIELD_STRING && sent->string)
		assert_string_equal(got->string, sent->string);
	else
		assert_int_equal(got->address, sent->address);
}

static void every_kind_comes_back_the_same(void **state)
{
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++) {
		unsigned char bytes[ROOM];
		struct latt_field fields[LATT_MAX_FIELDS];
		struct latt_event sent = sample(kind), got;
		size_t size = encode(&sent, bytes);
		assert_true(record_decode(copy_to_edge(bytes, size), size, fields, &got));
		assert_true(got.kind == kind && got.id == sent.id && got.time_ns == sent.time_ns);
		assert_true(got.replayed == sent.replayed && got.ours == sent.ours);
		assert_string_equal(got.tool ? got.tool : "-", sent.tool ? sent.tool : "-");
		for (const struct schema_field *f = schema_events[kind].fields; f->name; f++) {
			struct latt_field before = schema_get(f, &sent),
					  after = schema_get(f, &got);
			assert_same_value(&after, &before);
		}
		if (kind != LATT_EVENT_RECORD)
			continue;
		assert_int_equal(got.record.field_count, ARRAY_SIZE(own_fields));
		for (size_t i = 0; i < ARRAY_SIZE(own_fields); i++)
			assert_same_value(&got.record.fields[i], &own_fields[i]);
	}
}

static void a_record_may_be_split_at_any_word(void **state)
{
	unsigned char whole[ROOM];
	struct latt_event event = sample(LATT_EVENT_RECORD);
	size_t size = encode(&event, whole);
	for (size_t cut = 0; cut <= size; cut += sizeof(uint64_t)) {
		unsigned char first[ROOM] = { 0 };
		unsigned char *second = copy_to_edge(first, size - cut);
		record_encode(&event, &(struct record_space){ first, cut, second, size - cut });
		assert_memory_equal(first, whole, cut);
		assert_int_equal(first[cut], 0);
		assert_memory_equal(second, whole + cut, size - cut);
	}
}

static void a_string_of_any_length_may_end_at_an_unmapped_page(void **state)
{
	static const char text[] = "\x01\x80\xff and then some twenty more \x80\x01";
	for (size_t size = 1; size <= sizeof(text); size++) {
		unsigned char bytes[ROOM];
		const char *tail = text + sizeof(text) - size;
		struct latt_event sent = { LATT_EVENT_LOG,
					   .log.message = (char *)copy_to_edge(tail, size) },
				  got;
		assert_true(record_decode(bytes, encode(&sent, bytes), NULL, &got));
		assert_string_equal(got.log.message, tail);
	}
}

static void encoding_stays_within_too_small_a_space(void **state)
{
	static const unsigned char zeros[ROOM];
	struct latt_event event = sample(LATT_EVENT_RECORD);
	for (size_t room = 0; room < record_size(&event); room += sizeof(uint64_t)) {
		struct record_space space = { copy_to_edge(zeros, room), room, NULL, 0 };
		assert_int_equal(record_encode(&event, &space), record_size(&event));
	}
}

static void every_truncation_is_refused(void **state)
{
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++) {
		unsigned char bytes[ROOM];
		struct latt_field fields[LATT_MAX_FIELDS];
		struct latt_event event = sample(kind);
		for (size_t size = encode(&event, bytes); size--;)
			assert_false(
				record_decode(copy_to_edge(bytes, size), size, fields, &event));
	}
}

// Measuring the result follows each of its strings, and would fault on one that left the buffer.
static void damage_never_leads_outside_the_record(void **state)
{
	uint64_t random = 1;
	size_t refused = 0;
	for (uint32_t round = 0; round < 200000; round++) {
		unsigned char bytes[ROOM];
		struct latt_field fields[LATT_MAX_FIELDS];
		struct latt_event event = sample(1 + round % (SCHEMA_KIND_LIMIT - 1));
		size_t size = encode(&event, bytes);
		for (uint32_t hits = 0; hits <= round % 3; hits++) {
			size_t at = next_random(&random) % size;
			bytes[at] = (unsigned char)next_random(&random);
		}
		if (record_decode(copy_to_edge(bytes, size), size, fields, &event))
			assert_true(record_size(&event) <=
				    size + SCHEMA_MAX_FIELDS * sizeof(uint64_t));
		else
			refused++;
	}
	assert_true(refused > 0);
}

// The first word of a record, as another release would write it.
static uint64_t first_word(uint64_t kind, uint64_t own_count, uint64_t field_count)
{
	return kind | own_count << 32 | field_count << 48;
}

static void decode(const uint64_t *words, size_t size, struct latt_event *ret)
{
	static struct latt_field fields[LATT_MAX_FIELDS];
	assert_true(record_decode(copy_to_edge(words, size), size, fields, ret));
}

// What follows a record in its last cell must not be taken for those fields.
static void fields_that_an_older_writer_lacks_are_unknown(void **state)
{
	struct latt_event got;
	const uint64_t counter[] = {
		first_word(LATT_EVENT_PERFSTUBS_COUNTER, 0, 1), 7, 9, 't', 'n', 1, 2
	};
	decode(counter, sizeof(counter), &got);
	assert_string_equal(got.counter.name, "n");
	assert_true(got.counter.tid == LATT_UNKNOWN && isnan(got.counter.value));

	const uint64_t thread[] = { first_word(LATT_EVENT_THREAD_START, 0, 1), 7, 9, 't', 42 };
	decode(thread, sizeof(thread), &got);
	assert_true(got.thread.tid == 42 && !got.thread.role && !got.thread.pthread);
}

static void fields_that_a_newer_writer_adds_are_left_out(void **state)
{
	struct latt_event got;
	const uint64_t record[] = {
		first_word(LATT_EVENT_RECORD, 1, 3), 7, 9, 't', 'f', LATT_FIELD_INT, 42, 'n', 1, 2
	};
	decode(record, sizeof(record), &got);
	assert_string_equal(got.record.name, "n");
	assert_int_equal(got.record.field_count, 1);
	assert_same_value(got.record.fields, &(struct latt_field){ "f", LATT_FIELD_INT, { 42 } });
}

static void fields_need_room(void **state)
{
	struct latt_field many[LATT_MAX_FIELDS + 1], fields[LATT_MAX_FIELDS];
	FOR_EACH (field, many, ARRAY_SIZE(many))
		*field = (struct latt_field){ "", LATT_FIELD_STRING };
	unsigned char bytes[ROOM];
	struct latt_event event = { LATT_EVENT_RECORD, .record = { "", many, LATT_MAX_FIELDS } },
			  got;
	assert_true(record_decode(bytes, encode(&event, bytes), fields, &got));
	assert_false(record_decode(bytes, encode(&event, bytes), NULL, &got));
	event.record.field_count++;
	assert_false(record_decode(bytes, encode(&event, bytes), fields, &got));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_comes_back_the_same),
		cmocka_unit_test(a_record_may_be_split_at_any_word),
		cmocka_unit_test(a_string_of_any_length_may_end_at_an_unmapped_page),
		cmocka_unit_test(encoding_stays_within_too_small_a_space),
		cmocka_unit_test(every_truncation_is_refused),
		cmocka_unit_test(damage_never_leads_outside_the_record),
		cmocka_unit_test(fields_that_an_older_writer_lacks_are_unknown),
		cmocka_unit_test(fields_that_a_newer_writer_adds_are_left_out),
		cmocka_unit_test(fields_need_room),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
