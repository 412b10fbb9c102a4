// Reading our own Perfetto files.
#include <sys/stat.h>

#include "cli/trace/fields.h"
#include "cli/trace/pack.h"
#include "cli/trace/perfetto.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define SIGNATURE_WITHIN 128

struct reader {
	struct trace_reader reader;
	const char *path;
	FILE *file;
	int64_t offset, next_offset; // Of this packet, and the next.
	struct buffer packet;
	struct buffer texts; // Copies that end in NUL. It has room for all, so they never move.
	bool damaged;
	struct read_event read;
};

static bool next_field(struct reader *reader, struct cursor *cursor, struct protobuf_field *ret)
{
	if (cursor->at == cursor->end || reader->damaged)
		return false;
	reader->damaged = protobuf_take_field(cursor, ret);
	return !reader->damaged;
}

static const char *copy_text(struct reader *reader, struct cursor bytes)
{
	size_t length = (size_t)(bytes.end - bytes.at);
	char *copy = pack_extend(&reader->texts, length + 1);
	*(char *)mempcpy(copy, bytes.at, length) = '\0';
	return copy;
}

static struct latt_field read_value(struct reader *reader, struct cursor annotation)
{
	struct latt_field value = { "", LATT_FIELD_INT, .integer = LATT_UNKNOWN };
	for (struct protobuf_field field; next_field(reader, &annotation, &field);) {
		if (field.number == ANNOTATION_NAME) {
			value.name = copy_text(reader, field.bytes);
		} else if (field.number == ANNOTATION_STRING) {
			value.type = LATT_FIELD_STRING;
			value.string = copy_text(reader, field.bytes);
		} else if (field.number == ANNOTATION_INT || field.number == ANNOTATION_POINTER) {
			value.type = field.number == ANNOTATION_INT ? LATT_FIELD_INT
								    : LATT_FIELD_ADDRESS;
			value.address = field.value;
		} else if (field.number == ANNOTATION_DOUBLE) {
			value.type = LATT_FIELD_REAL;
			reader->damaged |=
				!cursor_take(&field.bytes, &value.real, sizeof(value.real));
		}
	}
	return value;
}

static void read_annotation(struct reader *reader, struct cursor annotation)
{
	struct latt_field value = read_value(reader, annotation);
	if (strcmp(value.name, "untimed") == 0)
		reader->read.event.time_ns = LATT_UNKNOWN;
	reader->damaged |= !fields_set(&reader->read, &value);
	for (struct protobuf_field field; next_field(reader, &annotation, &field);) {
		if (field.number != ANNOTATION_ENTRY)
			continue;
		value = read_value(reader, field.bytes);
		reader->damaged |= !fields_add_own(&reader->read, &value);
	}
}

static void read_track_event(struct reader *reader, struct cursor cursor, int64_t time_ns)
{
	struct latt_event *event = &reader->read.event;
	for (struct protobuf_field field; next_field(reader, &cursor, &field);) {
		if (field.number == EVENT_ANNOTATION && event->kind)
			read_annotation(reader, field.bytes);
		if (field.number != EVENT_CATEGORY)
			continue;
		enum latt_event_kind kind = schema_kind_named(copy_text(reader, field.bytes));
		reader->reader.skipped += !kind;
		if (kind)
			fields_begin(&reader->read, kind);
		event->time_ns = time_ns;
	}
}

static void read_header(struct reader *reader, const char *text)
{
	size_t length = strlen(PERFETTO_SIGNATURE);
	AUTO_JSON struct json_object *header = strncmp(text, PERFETTO_SIGNATURE, length) == 0
						       ? json_tokener_parse(text + length)
						       : NULL;
	reader->damaged |= !header;
	if (header)
		trace_read_header(&reader->reader, reader->path, header);
}

static bool load_packet(struct reader *reader)
{
	reader->offset = reader->next_offset;
	int byte = getc_unlocked(reader->file);
	reader->damaged = byte != EOF && byte != (TRACE_PACKET << 3 | WIRE_BYTES);
	if (byte == EOF || reader->damaged)
		return false;
	size_t length = 0, used = 0;
	do {
		byte = getc_unlocked(reader->file);
		length |= (size_t)(byte & 0x7f) << 7 * used++;
	} while (byte != EOF && byte & 0x80 && used < sizeof(uint64_t));
	reader->damaged = byte != EOF && length > TRACE_MAX_EVENT_SIZE;
	if (reader->damaged)
		return false;
	reader->packet.size = reader->texts.size = 0;
	reader->reader.cut_short = byte == EOF || fread(pack_extend(&reader->packet, length), 1,
							length, reader->file) < length;
	reader->next_offset += (int64_t)(1 + used + length);
	return !reader->reader.cut_short;
}

// Afterwards the event has a kind if the packet held one.
static bool read_packet(struct reader *reader)
{
	reader->read.event.kind = 0;
	bool loaded = load_packet(reader);
	struct cursor cursor = { 0 };
	if (loaded) {
		cursor.at = reader->packet.data;
		cursor.end = cursor.at + reader->packet.size;
		pack_extend(&reader->texts, reader->packet.size);
		reader->texts.size = 0;
	}
	int64_t time_ns = LATT_UNKNOWN;
	for (struct protobuf_field field; next_field(reader, &cursor, &field);) {
		if (field.number == PACKET_TIMESTAMP)
			time_ns = (int64_t)field.value;
		else if (field.number == PACKET_TRACK_EVENT)
			read_track_event(reader, field.bytes, time_ns);
		else if (field.number == PACKET_HEADER)
			read_header(reader, copy_text(reader, field.bytes));
	}
	if (ferror(reader->file))
		return trace_unreadable(&reader->reader, reader->path);
	if (reader->damaged)
		return trace_damaged(&reader->reader, reader->path, "byte", reader->offset,
				     "this is no packet of ours");
	return loaded && !reader->reader.failed;
}

static const struct latt_event *next(struct trace_reader *base)
{
	struct reader *reader = (struct reader *)base;
	while (!base->failed && read_packet(reader))
		if (reader->read.event.kind)
			return &reader->read.event;
	return NULL;
}

static void destroy(struct trace_reader *base)
{
	struct reader *reader = (struct reader *)base;
	if (reader->file)
		fclose(reader->file);
	free(reader->packet.data);
	free(reader->texts.data);
	free(reader);
}

static struct trace_reader *open_reader(const char *path)
{
	struct reader *reader = allocate(sizeof(*reader));
	*reader = (struct reader){ { next, destroy }, path, fopen(path, "re") };
	if (reader->file)
		read_packet(reader);
	else
		trace_unreadable(&reader->reader, path);
	return &reader->reader;
}

static bool recognises(const char *path, const char *head, size_t size)
{
	return *head == (TRACE_PACKET << 3 | WIRE_BYTES) &&
	       memmem(head, LESSER(size, SIGNATURE_WITHIN), PERFETTO_SIGNATURE,
		      strlen(PERFETTO_SIGNATURE));
}

static enum exit_status open_output(struct output *output, const char *path)
{
	struct stat file;
	if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
		return FAIL(EXIT_FAILED, "%s is not a plain file; choose another place with -o",
			    path);
	return output_open(output, path);
}

const struct trace_format trace_perfetto = {
	"perfetto",
	{ ".pftrace", ".perfetto-trace" },
	true,
	open_output,
	perfetto_create,
	recognises,
	open_reader,
};
