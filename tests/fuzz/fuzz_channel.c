// The reader of the shared channel. The input is a script for a hostile target, which writes
// between reads. The reader must stay in bounds, come to an end, and give events that print as
// JSON.
#include <sys/mman.h>

#include "cpu.h"
#include "proto/channel_reader.h"
#include "proto/json.h"
#include "proto/schema.h"
#include "tests/fuzz/fuzz.h"

#define MAX_STEPS 256
#define OWN_FIELDS 4
#define TEXT_SIZE 32

static struct channel *channel;
static struct channel_reader *reader;

// An inaccessible page lies on either side of it.
static void make_empty_channel(void)
{
	if (!channel) {
		char *memory = mmap(NULL, sizeof(*channel) + (size_t)2 * CPU_PAGE_SIZE, PROT_NONE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		reader = malloc(sizeof(*reader));
		REQUIRE(memory != MAP_FAILED && reader);
		channel = (struct channel *)(memory + CPU_PAGE_SIZE);
		REQUIRE(mprotect(channel, sizeof(*channel), PROT_READ | PROT_WRITE) == 0);
	}
	REQUIRE(madvise(channel, sizeof(*channel), MADV_DONTNEED) == 0);
}

static void fill(struct input *input, const struct record_space *space, size_t size)
{
	size -= input_take(input, space->first, LESSER(size, space->first_size));
	input_take(input, space->second, LESSER(size, space->second_size));
}

// Through the producers' own code, so that the checksum is right and the bytes get decoded.
static void write_record(struct input *input, bool commit)
{
	size_t size = 1 + input_number(input, 1);
	struct channel_claim claim;
	if (!channel_claim(channel, size, &claim))
		return;
	fill(input, &claim.space, size);
	if (commit)
		channel_commit(channel, &claim);
}

static const char *take_text(struct input *input, char ret[TEXT_SIZE])
{
	size_t choice = input_number(input, 1);
	ret[input_take(input, ret, choice % TEXT_SIZE)] = '\0';
	return choice ? ret : NULL;
}

static void take_value(struct input *input, struct latt_field *field, char text[TEXT_SIZE])
{
	if (field->type == LATT_FIELD_STRING)
		field->string = take_text(input, text);
	else
		field->address = input_number(input, 8);
}

// A well-formed record, but for one byte: chance alone seldom gets past the first string.
static void write_event(struct input *input)
{
	char texts[1 + SCHEMA_MAX_FIELDS + 2 * OWN_FIELDS][TEXT_SIZE], (*text)[TEXT_SIZE] = texts;
	struct latt_event event = { 1 + input_number(input, 1) % (SCHEMA_KIND_LIMIT - 1) };
	event.tool = take_text(input, *text++);
	for (const struct schema_field *f = schema_events[event.kind].fields; f->name; f++) {
		struct latt_field value = { .type = f->type };
		take_value(input, &value, *text++);
		schema_set(f, &event, &value);
	}
	struct latt_field fields[OWN_FIELDS];
	if (event.kind == LATT_EVENT_RECORD) {
		event.record.fields = fields;
		event.record.field_count = input_number(input, 1) % (OWN_FIELDS + 1);
		FOR_EACH (field, fields, event.record.field_count) {
			field->name = take_text(input, *text++);
			field->type = LATT_FIELD_INT + input_number(input, 1) % 4;
			take_value(input, field, *text++);
		}
	}
	struct channel_claim claim;
	if (!channel_claim(channel, record_size(&event), &claim))
		return;
	record_encode(&event, &claim.space);
	size_t damaged = input_number(input, 1) % claim.space.first_size;
	claim.space.first[damaged] ^= input_number(input, 1);
	channel_commit(channel, &claim);
}

// Any mark, near the reader. It can be given the lap and the checksum that the reader expects.
static void forge_mark(struct input *input)
{
	uint64_t choices = input_number(input, 1), position = reader->tail + choices / 4;
	union mark mark = { .word = input_number(input, 8) };
	if (choices & 1)
		mark.lap = channel_lap(position);
	if (choices & 2)
		mark.checksum = channel_checksum(channel, position, mark.cells, NULL);
	channel->marks[position % CHANNEL_CELLS] = mark.word;
}

static void forge_counter(struct input *input)
{
	_Atomic uint64_t *counters[] = { &channel->head, &channel->tail, &channel->lost,
					 &channel->lost_reported, &channel->earlier_tail };
	_Atomic uint64_t *counter = counters[input_number(input, 1) % ARRAY_SIZE(counters)];
	*counter = input_number(input, 8);
}

static void require_printable(const struct latt_event *event)
{
	REQUIRE(schema_find(event->kind));
	AUTO_JSON struct json_object *object = json_from_event(event);
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	REQUIRE(stream);
	json_print(object, stream);
	REQUIRE(fclose(stream) == 0 && size && text[size - 1] == '\n');
	for (size_t i = 0; i < size - 1; i++)
		REQUIRE((unsigned char)text[i] >= ' ');
	struct json_tokener *tokener = json_tokener_new();
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	AUTO_JSON struct json_object *again = json_tokener_parse_ex(tokener, text, (int)size);
	REQUIRE(again &&
		strcmp(json_member_text(again, "event"), schema_events[event->kind].name) == 0);
	json_tokener_free(tokener);
	free(text);
}

static int64_t now_ns;

static int64_t read_clock(void)
{
	return now_ns;
}

static bool read_event(bool producers_gone)
{
	struct latt_event event;
	if (!channel_reader_next(reader, producers_gone, &event))
		return false;
	require_printable(&event);
	return true;
}

static void read_after(int64_t pause_ns)
{
	now_ns += pause_ns;
	read_event(false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	make_empty_channel();
	// Just short of the ring's end, or of the counters' own.
	uint64_t start = input_number(&input, 1) % 2 ? CHANNEL_CELLS : 0;
	channel->head = channel->tail = start - input_number(&input, 1);
	channel_reader_init(reader, channel, read_clock);
	now_ns = 1;
	for (int steps = 0; input.left && steps < MAX_STEPS; steps++) {
		uint64_t step = input_number(&input, 1) % 7;
		if (step <= 1)
			write_record(&input, step == 0);
		else if (step == 2)
			forge_mark(&input);
		else if (step == 3)
			forge_counter(&input);
		else if (step == 4)
			write_event(&input);
		else
			read_after(step == 5 ? 1 : NS_PER_S);
	}
	// Each step left one mark or one count of drops at most.
	for (int events = 0; read_event(true); events++)
		REQUIRE(events <= MAX_STEPS);
	return 0;
}
