// Prints what an agent and an engine must agree on that no type shows: each kind of event with its
// fields, the bytes of a record, and the checksums.
#include <stdio.h>

#include "proto/channel.h"
#include "proto/macros.h"
#include "proto/mailbox.h"
#include "proto/schema.h"

static const char *const type_names[] = { NULL, "int", "address", "string", "real" };
static const struct latt_field own[] = { { "count", LATT_FIELD_INT, .integer = -1 },
					 { "text", LATT_FIELD_STRING } };

static void print_fields(const struct schema_event *schema)
{
	for (const struct schema_field *field = schema->fields; field->name; field++)
		printf("event %s.%s = %s at %td\n", schema->name, field->name,
		       type_names[field->type], field - schema->fields);
}

// Other kinds may gain fields. This one has each part of a record.
static void print_record(void)
{
	struct latt_event event = {
		LATT_EVENT_RECORD, .replayed = true,
		.id = 7,	   .time_ns = 9,
		.tool = "t",	   .record = { "a long name", own, ARRAY_SIZE(own) }
	};
	unsigned char bytes[512];
	size_t size = record_encode(&event, &(struct record_space){ bytes, sizeof(bytes) });
	printf("a record = ");
	for (size_t i = 0; i < size && i < sizeof(bytes); i++)
		printf("%02x", bytes[i]);
	putchar('\n');
}

static void fill(void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *)data)[i] = (unsigned char)(i * 7);
}

int main(void)
{
	for (uint32_t kind = 1; kind < SCHEMA_KIND_LIMIT; kind++)
		print_fields(&schema_events[kind]);
	print_record();

	static struct mailbox_request request;
	fill(&request, sizeof(request));
	printf("checksum of a request = %#lx\n", mailbox_checksum(&request));

	static struct channel channel;
	fill(channel.cells, 2 * sizeof(*channel.cells));
	printf("checksum of two cells = %#x\n", channel_checksum(&channel, 0, 2, NULL));
	union mark mark = { .state = MARK_COMMITTED, .cells = 3, .lap = 5, .checksum = 7 };
	printf("a mark = %#lx\n", mark.word);
	return 0;
}
