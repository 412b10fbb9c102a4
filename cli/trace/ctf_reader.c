// Reading our CTF traces. The streams are merged by `seq`, so events come as they were written.
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "cli/trace/ctf.h"
#include "cli/trace/fields.h"
#include "cli/trace/pack.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

struct ctf_stream {
	char *path;
	FILE *file;
	int64_t offset, next_offset; // Of the packet's content, and of the next packet.
	struct buffer packet;
	struct cursor rest; // Of its content.
};

struct reader {
	struct trace_reader reader;
	struct read_event read;
	int stream_count;
	struct ctf_stream streams[CTF_MAX_STREAMS];
	struct ctf_kind kinds[CTF_MAX_KINDS];
};

FILE *ctf_open_file(const char *path)
{
	struct stat file;
	if (stat(path, &file) < 0)
		return NULL;
	errno = EINVAL;
	return S_ISREG(file.st_mode) ? fopen(path, "re") : NULL;
}

static bool read_bytes(struct reader *reader, struct ctf_stream *stream, void *ret, size_t size)
{
	size_t length = fread(ret, 1, size, stream->file);
	stream->next_offset += (int64_t)length;
	if (ferror(stream->file))
		return trace_unreadable(&reader->reader, stream->path);
	reader->reader.cut_short |= length && length < size;
	return length == size;
}

static bool read_packet(struct reader *reader, struct ctf_stream *stream)
{
	struct ctf_packet header;
	int64_t offset = stream->next_offset;
	if (feof(stream->file) || !read_bytes(reader, stream, &header, sizeof(header)))
		return false;
	size_t content = header.content_bits / 8, size = header.packet_bits / 8;
	if (header.magic != CTF_MAGIC || content < sizeof(header) || content > size ||
	    size > TRACE_MAX_EVENT_SIZE)
		return trace_damaged(&reader->reader, stream->path, "byte", offset,
				     "no packet begins here");
	stream->offset = stream->next_offset;
	stream->packet.size = 0;
	char *data = pack_extend(&stream->packet, size - sizeof(header));
	bool whole = read_bytes(reader, stream, data, stream->packet.size);
	reader->reader.cut_short |= !whole;
	stream->rest = (struct cursor){ data, whole ? data + content - sizeof(header) : data };
	return whole;
}

static bool take_string(struct cursor *cursor, const char **ret)
{
	*ret = cursor->at;
	return cursor_take(cursor, NULL, strnlen(*ret, (size_t)(cursor->end - *ret)) + 1);
}

static bool take_value(struct cursor *cursor, struct latt_field *value)
{
	if (value->type == LATT_FIELD_STRING)
		return take_string(cursor, &value->string);
	return cursor_take(cursor, &value->address, sizeof(value->address));
}

static bool take_own_fields(struct cursor *cursor, struct read_event *read)
{
	uint8_t count, type;
	if (!cursor_take(cursor, &count, 1))
		return false;
	while (count--) {
		struct latt_field value = { .integer = LATT_UNKNOWN };
		if (!take_string(cursor, &value.name) || !cursor_take(cursor, &type, 1) ||
		    type > LATT_FIELD_REAL)
			return false;
		value.type = type == CTF_NULL ? LATT_FIELD_INT : type;
		if ((type != CTF_NULL && !take_value(cursor, &value)) ||
		    (read->event.kind && !fields_add_own(read, &value)))
			return false;
	}
	return true;
}

static bool take_event(struct reader *reader, struct cursor *cursor)
{
	struct ctf_event header;
	const char *tool;
	if (!cursor_take(cursor, &header, sizeof(header)) || !take_string(cursor, &tool) ||
	    header.kind >= CTF_MAX_KINDS || !reader->kinds[header.kind].declared)
		return false;
	const struct ctf_kind *kind = &reader->kinds[header.kind];
	struct latt_event *event = &reader->read.event;
	event->kind = kind->kind;
	if (kind->kind)
		fields_begin(&reader->read, kind->kind);
	event->seq = header.seq;
	event->time_ns = header.time_ns;
	event->pid = header.pid;
	event->id = header.id;
	event->replayed = header.replayed;
	event->ours = header.ours;
	event->tool = *tool ? tool : NULL;
	for (int i = 0; i < kind->field_count; i++) {
		struct latt_field value = { kind->fields[i].name, kind->fields[i].type };
		bool wanted = kind->kind && !(header.nulls >> i & 1);
		if (!take_value(cursor, &value) || (wanted && !fields_set(&reader->read, &value)))
			return false;
	}
	return !kind->has_own_fields || take_own_fields(cursor, &reader->read);
}

static struct ctf_stream *earliest_stream(struct reader *reader)
{
	struct ctf_stream *earliest = NULL;
	uint64_t least = 0;
	FOR_EACH (stream, reader->streams, reader->stream_count) {
		while (stream->rest.at == stream->rest.end && read_packet(reader, stream))
			;
		if (reader->reader.failed)
			return NULL;
		struct ctf_event header = { 0 };
		cursor_take(&(struct cursor){ stream->rest.at, stream->rest.end }, &header,
			    sizeof(header));
		if (stream->rest.at != stream->rest.end && (!earliest || header.seq < least)) {
			earliest = stream;
			least = header.seq;
		}
	}
	return earliest;
}

static const struct latt_event *next(struct trace_reader *base)
{
	struct reader *reader = (struct reader *)base;
	for (struct ctf_stream *stream; !base->failed && (stream = earliest_stream(reader));) {
		if (!take_event(reader, &stream->rest))
			trace_damaged(base, stream->path, "byte",
				      stream->offset - (int64_t)sizeof(struct ctf_packet),
				      "this packet has a damaged event");
		else if (reader->read.event.kind)
			return &reader->read.event;
		else
			base->skipped++;
	}
	return NULL;
}

static void destroy(struct trace_reader *base)
{
	struct reader *reader = (struct reader *)base;
	FOR_EACH (stream, reader->streams, reader->stream_count) {
		fclose(stream->file);
		free(stream->path);
		free(stream->packet.data);
	}
	free(reader);
}

static struct trace_reader *open_reader(const char *directory)
{
	struct reader *reader = allocate(sizeof(*reader));
	reader->reader = (struct trace_reader){ next, destroy };
	ctf_read_metadata(&reader->reader, directory, reader->kinds);
	for (int i = 0; i < CTF_MAX_STREAMS && !reader->reader.failed; i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s/" CTF_STREAM, directory, i);
		FILE *file = ctf_open_file(path);
		if (!file && errno != ENOENT)
			trace_unreadable(&reader->reader, path);
		if (!file)
			continue;
		struct ctf_stream *stream = &reader->streams[reader->stream_count++];
		*stream = (struct ctf_stream){ strdup(path), file };
		if (!stream->path)
			message_out_of_memory();
	}
	return &reader->reader;
}

static bool recognises(const char *path, const char *head, size_t size)
{
	return ctf_is_ours(path);
}

const struct trace_format trace_ctf = {
	"ctf", { ".ctf" }, true, ctf_open_output, ctf_create, recognises, open_reader,
};
