// JSON Lines: an event on each line. In a file of -o, the first also has the header, as `trace`.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text.h"
#include "cli/trace/fields.h"
#include "cli/trace/format.h"
#include "cli/trace/pack.h"
#include "libattach/base/scope.h"
#include "proto/hash.h"

struct writer {
	struct trace_writer writer;
	FILE *stream;
	struct json_object *header; // Until it is written.
};

static void add(struct trace_writer *base, const struct latt_event *event)
{
	struct writer *writer = (struct writer *)base;
	AUTO_JSON struct json_object *object = json_from_event(event);
	if (writer->header)
		json_add(object, "trace", writer->header);
	writer->header = NULL;
	if (!base->error)
		json_print(object, writer->stream);
	if (!base->error && ferror(writer->stream))
		base->error = errno;
}

static void flush(struct trace_writer *base)
{
	if (!base->error && fflush(((struct writer *)base)->stream) != 0)
		base->error = errno;
}

static int destroy_writer(struct trace_writer *base)
{
	int error = base->error;
	json_object_put(((struct writer *)base)->header);
	free(base);
	return error;
}

static struct trace_writer *create(struct output *output, const struct trace_clock *clock)
{
	struct writer *writer = allocate(sizeof(*writer));
	*writer = (struct writer){ { add, flush, destroy_writer },
				   output->stream,
				   trace_header(clock) };
	return &writer->writer;
}

struct reader {
	struct trace_reader reader;
	const char *path;
	FILE *file;
	int64_t line_number;
	struct buffer line;
	struct json_tokener *tokener;
	struct json_object *object;
	bool is_ahead; // The object was read for its header, and is yet to be given out.
	struct read_event read;
};

static bool damaged(struct reader *reader, const char *fault)
{
	return trace_damaged(&reader->reader, reader->path, "line", reader->line_number, fault);
}

// It passes over blank lines, and space at the start of one.
static bool read_line(struct reader *reader)
{
	struct buffer *line = &reader->line;
	line->size = 0;
	while (!line->size && !feof(reader->file)) {
		reader->line_number++;
		for (int byte; (byte = getc_unlocked(reader->file)) != EOF && byte != '\n';) {
			if (line->size == TRACE_MAX_EVENT_SIZE)
				return damaged(reader, "it is longer than 16 MiB");
			if (line->size || !isspace(byte))
				*pack_extend(line, 1) = (char)byte;
		}
		if (ferror(reader->file))
			return trace_unreadable(&reader->reader, reader->path);
	}
	return line->size;
}

static bool read_object(struct reader *reader)
{
	struct buffer *line = &reader->line;
	if (!read_line(reader))
		return false;
	json_object_put(reader->object);
	json_tokener_reset(reader->tokener);
	reader->object = json_tokener_parse_ex(reader->tokener, line->data, (int)line->size);
	if (reader->object && json_tokener_get_parse_end(reader->tokener) == line->size)
		return true;
	reader->reader.cut_short = feof(reader->file) &&
				   json_tokener_get_error(reader->tokener) == json_tokener_continue;
	return !reader->reader.cut_short && damaged(reader, "this is not JSON");
}

static void is_no_event(struct reader *reader)
{
	const char *key = reader->read.misfit;
	AUTO_FREE char *fault =
		text_format("this is no event, since its '%s' is %.60s", key,
			    json_object_to_json_string(json_member(reader->object, key)));
	damaged(reader, fault);
}

static const struct latt_event *next(struct trace_reader *base)
{
	struct reader *reader = (struct reader *)base;
	while (!base->failed && (reader->is_ahead || read_object(reader))) {
		reader->is_ahead = false;
		const char *host = json_member_text(reader->object, "host");
		base->place = host ? hash_bytes(0, host, strlen(host)) : 0;
		if (!fields_from_json(reader->object, &reader->read))
			is_no_event(reader);
		else if (reader->read.event.kind)
			return &reader->read.event;
		else
			base->skipped++;
	}
	return NULL;
}

static void destroy_reader(struct trace_reader *base)
{
	struct reader *reader = (struct reader *)base;
	if (reader->file)
		fclose(reader->file);
	json_tokener_free(reader->tokener);
	json_object_put(reader->object);
	free(reader->line.data);
	free(reader);
}

static struct trace_reader *open_reader(const char *path)
{
	struct reader *reader = allocate(sizeof(*reader));
	*reader = (struct reader){ { next, destroy_reader }, path, .tokener = json_tokener_new() };
	if (!reader->tokener)
		message_out_of_memory();
	reader->file = fopen(path, "re");
	reader->is_ahead =
		reader->file ? read_object(reader) : trace_unreadable(&reader->reader, path);
	struct json_object *header = json_member(reader->object, "trace");
	if (reader->is_ahead && header)
		trace_read_header(&reader->reader, path, header);
	return &reader->reader;
}

static bool recognises(const char *path, const char *head, size_t size)
{
	static const char key[] = "\"event\":";
	return *head == '{' && memmem(head, strcspn(head, "\n"), key, strlen(key));
}

const struct trace_format trace_jsonl = {
	"jsonl", { ".jsonl" }, false, output_open, create, recognises, open_reader,
};
