// Writing CTF. Readers refuse a stream whose times go back, yet a call is told of at its end, after
// those within it. So each event goes to the first stream whose time has not passed its own.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/trace/ctf.h"
#include "cli/trace/fields.h"
#include "cli/trace/pack.h"
#include "cli/trace/spool.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define WRITE_SIZE ((size_t)32 * TRACE_PAGE_SIZE)
#define NEW_METADATA ".metadata" // Readers pass over hidden files.

// Each packet is a page. The last is written again as it fills, so a quiet trace stays small.
struct ctf_stream {
	int fd;
	off_t offset;	     // That of `pages` in the file.
	struct buffer pages; // Whole ones.
	size_t used;	     // Of the last.
	uint64_t last_ns;    // Never more than in the stream before.
	bool dirty;
};

struct writer {
	struct trace_writer writer;
	int directory;
	struct spool *spool;
	uint64_t latest_ns;
	struct buffer event;
	int stream_count;
	struct ctf_stream streams[CTF_MAX_STREAMS];
};

static void put_string(struct buffer *pack, const char *text)
{
	pack_put_text(pack, text ? text : "");
	*pack_extend(pack, 1) = '\0';
}

static void put_value(struct buffer *pack, const struct latt_field *value)
{
	if (value->type == LATT_FIELD_STRING)
		put_string(pack, value->string);
	else
		pack_put(pack, &value->address, sizeof(value->address));
}

static void encode(struct buffer *pack, const struct latt_event *event, uint64_t timestamp)
{
	pack->size = 0;
	pack_extend(pack, sizeof(struct ctf_event));
	put_string(pack, event->tool);
	uint32_t nulls = 0, bit = 1;
	for (const struct schema_field *f = schema_events[event->kind].fields; f->name; f++) {
		struct latt_field value = schema_get(f, event);
		if (f->zero_is_null ? !value.address : fields_is_null(&value))
			nulls |= bit;
		put_value(pack, &value);
		bit <<= 1;
	}
	*(struct ctf_event *)pack->data = (struct ctf_event){
		(uint16_t)event->kind, timestamp,	    event->seq,
		event->time_ns,	       (int32_t)event->pid, event->id,
		event->replayed,       event->ours,	    nulls,
	};
	if (event->kind != LATT_EVENT_RECORD)
		return;
	*pack_extend(pack, 1) = (char)event->record.field_count;
	FOR_EACH (own, event->record.fields, event->record.field_count) {
		put_string(pack, own->name);
		*pack_extend(pack, 1) = (char)(fields_is_null(own) ? CTF_NULL : own->type);
		if (!fields_is_null(own))
			put_value(pack, own);
	}
}

static struct ctf_packet *last_packet(const struct ctf_stream *stream)
{
	return (struct ctf_packet *)(stream->pages.data + stream->pages.size - TRACE_PAGE_SIZE);
}

// What reached a full disk is kept, but for a part of a page.
static off_t whole_pages(int fd, off_t offset, const char *data, size_t size, size_t written)
{
	struct stat file;
	return fstat(fd, &file) == 0 ? ALIGN_DOWN(file.st_size, TRACE_PAGE_SIZE) : -1;
}

static void write_at(struct writer *writer, const struct ctf_stream *stream, size_t from,
		     size_t size)
{
	if (!writer->writer.error)
		spool_write(writer->spool, stream->fd, stream->offset + (off_t)from,
			    stream->pages.data + from, size);
}

static void write_and_forget(struct writer *writer, struct ctf_stream *stream, size_t size)
{
	write_at(writer, stream, 0, size);
	stream->offset += (off_t)stream->pages.size;
	stream->pages.size = 0;
}

static void begin_packet(struct writer *writer, struct ctf_stream *stream)
{
	memset(pack_extend(&stream->pages, TRACE_PAGE_SIZE), 0, TRACE_PAGE_SIZE);
	stream->used = sizeof(struct ctf_packet);
	*last_packet(stream) = (struct ctf_packet){
		CTF_MAGIC,	 (uint64_t)(stream - writer->streams), stream->last_ns,
		stream->last_ns, (uint32_t)stream->used * 8,	       TRACE_PAGE_SIZE * 8,
	};
}

// An event that needs several pages. The file is sound after each step: empty packets take the
// room, the first is stretched over the rest, they are filled, and only then is its content owned.
static void add_large(struct writer *writer, struct ctf_stream *stream)
{
	write_and_forget(writer, stream, stream->pages.size);
	size_t content = sizeof(struct ctf_packet) + writer->event.size;
	do
		begin_packet(writer, stream);
	while (stream->pages.size < content);
	write_at(writer, stream, 0, stream->pages.size);
	struct ctf_packet *packet = (struct ctf_packet *)stream->pages.data;
	packet->packet_bits = (uint32_t)stream->pages.size * 8;
	write_at(writer, stream, 0, TRACE_PAGE_SIZE);
	memcpy(packet + 1, writer->event.data, writer->event.size);
	write_at(writer, stream, 0, stream->pages.size);
	packet->content_bits = (uint32_t)content * 8;
	write_and_forget(writer, stream, TRACE_PAGE_SIZE);
	stream->dirty = false;
}

static struct ctf_stream *choose_stream(struct writer *writer, uint64_t time_ns)
{
	struct ctf_stream *stream = writer->streams, *end = stream + writer->stream_count;
	while (stream < end && stream->last_ns > time_ns)
		stream++;
	if (stream < end)
		return stream;
	if (writer->stream_count == CTF_MAX_STREAMS)
		return end - 1; // The timestamp will be late, but time_ns true.
	char name[32];
	snprintf(name, sizeof(name), CTF_STREAM, writer->stream_count++);
	stream->fd = openat(writer->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (stream->fd < 0)
		writer->writer.error = errno;
	return stream;
}

static void add(struct trace_writer *base, const struct latt_event *event)
{
	struct writer *writer = (struct writer *)base;
	if (base->error)
		return;
	uint64_t time_ns = event->time_ns == LATT_UNKNOWN
				   ? writer->latest_ns
				   : (uint64_t)fields_clamp_time(event->time_ns);
	writer->latest_ns = GREATER(writer->latest_ns, time_ns);
	struct ctf_stream *stream = choose_stream(writer, time_ns);
	stream->last_ns = GREATER(stream->last_ns, time_ns);
	encode(&writer->event, event, stream->last_ns);
	size_t size = writer->event.size;
	if (sizeof(struct ctf_packet) + size > TRACE_PAGE_SIZE) {
		add_large(writer, stream);
		return;
	}
	if (!stream->pages.size || stream->used + size > TRACE_PAGE_SIZE) {
		if (stream->pages.size >= WRITE_SIZE)
			write_and_forget(writer, stream, stream->pages.size);
		begin_packet(writer, stream);
	}
	struct ctf_packet *packet = last_packet(stream);
	memcpy((char *)packet + stream->used, writer->event.data, size);
	stream->used += size;
	packet->content_bits = (uint32_t)stream->used * 8;
	packet->end_ns = stream->last_ns;
	stream->dirty = true;
}

static void flush(struct trace_writer *base)
{
	struct writer *writer = (struct writer *)base;
	FOR_EACH (stream, writer->streams, writer->stream_count) {
		if (!stream->dirty)
			continue;
		write_at(writer, stream, 0, stream->pages.size);
		memmove(stream->pages.data, last_packet(stream), TRACE_PAGE_SIZE);
		stream->offset += (off_t)stream->pages.size - TRACE_PAGE_SIZE;
		stream->pages.size = TRACE_PAGE_SIZE;
		stream->dirty = false;
	}
	if (!base->error)
		base->error = spool_error(writer->spool);
}

static int destroy(struct trace_writer *base)
{
	struct writer *writer = (struct writer *)base;
	int error = spool_destroy(writer->spool);
	error = error ? error : base->error;
	FOR_EACH (stream, writer->streams, writer->stream_count) {
		close_if_open(&stream->fd);
		free(stream->pages.data);
	}
	free(writer->event.data);
	free(writer);
	return error;
}

// Returns an errno value. An earlier trace stays as it was until the new metadata is whole.
static int begin_trace(int directory, const struct trace_clock *clock)
{
	int fd = openat(directory, NEW_METADATA,
			O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (fd < 0)
		return errno;
	FILE *file = fdopen(fd, "w");
	if (!file)
		message_out_of_memory();
	ctf_print_metadata(file, clock);
	bool failed = ferror(file);
	if (fclose(file) != 0 || failed) {
		int number = errno;
		unlinkat(directory, NEW_METADATA, 0);
		return number;
	}
	for (int i = CTF_MAX_STREAMS; i--;) {
		char name[32];
		snprintf(name, sizeof(name), CTF_STREAM, i);
		unlinkat(directory, name, 0);
	}
	return renameat(directory, NEW_METADATA, directory, CTF_METADATA) < 0 ? errno : 0;
}

struct trace_writer *ctf_create(struct output *output, const struct trace_clock *clock)
{
	struct writer *writer = allocate(sizeof(*writer));
	writer->directory = fileno(output->stream);
	writer->spool = spool_create(whole_pages);
	writer->latest_ns = (uint64_t)clock->start_ns;
	writer->writer =
		(struct trace_writer){ add, flush, destroy, begin_trace(writer->directory, clock) };
	return &writer->writer;
}

static bool is_empty(const char *path)
{
	DIR *list = opendir(path);
	const struct dirent *entry = NULL;
	while (list && (entry = readdir(list)) && *entry->d_name == '.')
		;
	bool empty = list && !entry;
	if (list)
		closedir(list);
	return empty;
}

enum exit_status ctf_open_output(struct output *output, const char *path)
{
	enum exit_status status = output_open_directory(output, path);
	if (status || is_empty(path) || ctf_is_ours(path))
		return status;
	message("%s holds files that are no trace of ours; choose another place with -o", path);
	return output_close(output, EXIT_FAILED);
}
