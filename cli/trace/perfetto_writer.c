#include <fcntl.h>
#include <limits.h>
#include <search.h>

#include "cli/labels/record.h"
#include "cli/trace/fields.h"
#include "cli/trace/pack.h"
#include "cli/trace/perfetto.h"
#include "cli/trace/spool.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define WRITE_SIZE ((size_t)32 * TRACE_PAGE_SIZE)
#define LEAST_PADDING 7 // Two keys and two lengths.
#define MAX_LANES 256

// Slices on one track must nest. Others take lanes: tracks of one name, which viewers show as one.
struct track {
	uint64_t uuid; // First, as the key.
	int64_t busy_until_ns;
	bool named;    // Of a process: by its program.
	char rank[20]; // Likewise, what follows its name.
};

struct agent {
	uint64_t key; // Likewise.
	char name[64];
};

// An event of a kind NAME_begin, until the NAME_end with its id.
struct open_slice {
	uint64_t key; // Likewise.
	struct track *track;
};

struct writer {
	struct trace_writer writer;
	int fd;
	struct spool *spool;
	off_t offset; // That of `out` in the file.
	struct buffer out, packet;
	int64_t latest_ns;
	bool live;
	void *tracks, *open_slices, *agents; // Trees.
};

// Returns what end_bytes() needs.
static size_t begin_bytes(struct buffer *pack, unsigned field)
{
	protobuf_put_key(pack, field, WIRE_BYTES);
	pack_extend(pack, 1);
	return pack->size;
}

static void end_bytes(struct buffer *pack, size_t start)
{
	size_t length = pack->size - start, more = 0;
	while (length >> 7 * (more + 1))
		more++;
	if (more) {
		pack_extend(pack, more);
		memmove(pack->data + start + more, pack->data + start, length);
	}
	for (size_t i = 0; i <= more; i++, length >>= 7)
		pack->data[start - 1 + i] = (char)(i < more ? length | 0x80 : length);
}

static void put_text(struct buffer *pack, unsigned field, const char *text)
{
	size_t start = begin_bytes(pack, field);
	pack_put_text(pack, text);
	end_bytes(pack, start);
}

// After a short write, the file ends with the last whole packet.
static off_t whole_packets(int fd, off_t offset, const char *data, size_t size, size_t written)
{
	size_t whole = 0;
	for (size_t at = 0; at <= written && at < size;) {
		whole = at++;
		size_t length = 0, shift = 0;
		for (bool more = true; more; shift += 7) {
			more = data[at] & 0x80;
			length |= (size_t)(data[at++] & 0x7f) << shift;
		}
		at += length;
	}
	return offset + (off_t)whole;
}

static void flush(struct trace_writer *base)
{
	struct writer *writer = (struct writer *)base;
	struct buffer *out = &writer->out;
	spool_write(writer->spool, writer->fd, writer->offset, out->data, out->size);
	base->error = spool_error(writer->spool);
	writer->offset += (off_t)out->size;
	out->size = 0;
}

// Each length takes two bytes, even if one would do.
static void pad(struct buffer *out, size_t size)
{
	size_t end = out->size + size;
	for (int depth = 0; depth < 2; depth++) {
		protobuf_put_key(out, depth ? PACKET_PADDING : TRACE_PACKET, WIRE_BYTES);
		size_t length = end - out->size - 2;
		pack_put(out, (char[]){ (char)(length | 0x80), (char)(length >> 7) }, 2);
	}
	size_t rest = end - out->size;
	memset(pack_extend(out, rest), 0, rest);
}

static size_t begin_packet(struct writer *writer)
{
	writer->packet.size = 0;
	return begin_bytes(&writer->packet, TRACE_PACKET);
}

static void end_packet(struct writer *writer, size_t start)
{
	protobuf_put_number(&writer->packet, PACKET_SEQUENCE_ID, 1);
	end_bytes(&writer->packet, start);
	size_t size = writer->packet.size;
	size_t room =
		TRACE_PAGE_SIZE - ((size_t)writer->offset + writer->out.size) % TRACE_PAGE_SIZE;
	if (size + LEAST_PADDING > room && size != room && room < TRACE_PAGE_SIZE)
		pad(&writer->out, room < LEAST_PADDING ? room + TRACE_PAGE_SIZE : room);
	pack_put(&writer->out, writer->packet.data, size);
	if (writer->packet.failed || writer->out.failed)
		message_out_of_memory();
	if (writer->out.size >= WRITE_SIZE)
		flush(&writer->writer);
}

static uint64_t key_of(uint64_t owner, const char *name, uint64_t number)
{
	return hash_word(hash_bytes(hash_word(0, owner), name, strlen(name)), number);
}

static int compare_keys(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return COMPARE(a, b);
}

static void *find(void *const *tree, uint64_t key)
{
	void *const *node = tfind(&key, tree, compare_keys);
	return node ? *node : NULL;
}

static void *insert(void **tree, uint64_t key, size_t size)
{
	uint64_t *item = allocate(size);
	*item = key;
	if (!tsearch(item, tree, compare_keys))
		message_out_of_memory();
	return item;
}

// That of a process or, with a `tid`, of a thread. A later description replaces an earlier one.
static void describe_task(struct writer *writer, const struct track *track, const char *name)
{
	uint32_t pid = track->uuid & INT32_MAX, tid = (uint32_t)(track->uuid >> 32);
	struct buffer *packet = &writer->packet;
	size_t whole = begin_packet(writer), start = begin_bytes(packet, PACKET_TRACK_DESCRIPTOR);
	protobuf_put_number(packet, TRACK_UUID, track->uuid);
	size_t task = begin_bytes(packet, tid ? TRACK_THREAD : TRACK_PROCESS);
	protobuf_put_number(packet, TASK_PID, pid);
	if (tid)
		protobuf_put_number(packet, TASK_TID, tid);
	char title[NAME_MAX + sizeof(track->rank)];
	if (snprintf(title, sizeof(title), "%s%s", name ?: "",
		     track->rank + (!name && *track->rank)) > 0)
		put_text(packet, tid ? THREAD_NAME : PROCESS_NAME, title);
	end_bytes(packet, task);
	end_bytes(packet, start);
	end_packet(writer, whole);
}

// To be freed; or NULL.
static char *present_name(int64_t pid, int64_t tid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%ld/task/%ld/comm", pid, tid ? tid : pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size;
	char *name = fd < 0 ? NULL : file_read_all(fd, TRACE_PAGE_SIZE, &size);
	if (name && size)
		name[size - 1] = '\0';
	return name;
}

static struct track *task_track(struct writer *writer, int64_t pid, int64_t tid)
{
	if (tid <= 0 || tid > INT32_MAX)
		tid = 0;
	uint64_t uuid = (uint64_t)tid << 32 | (uint32_t)pid | 1U << 31;
	struct track *track = find(&writer->tracks, uuid);
	if (track)
		return track;
	AUTO_FREE char *name = writer->live ? present_name(pid, tid) : NULL;
	track = insert(&writer->tracks, uuid, sizeof(*track));
	describe_task(writer, track, name);
	return track;
}

static struct track *named_track(struct writer *writer, const struct track *parent,
				 const char *name, uint64_t lane)
{
	uint64_t uuid = key_of(parent->uuid, name, lane);
	struct track *track = find(&writer->tracks, uuid);
	if (track)
		return track;
	struct buffer *packet = &writer->packet;
	size_t whole = begin_packet(writer), start = begin_bytes(packet, PACKET_TRACK_DESCRIPTOR);
	protobuf_put_number(packet, TRACK_UUID, uuid);
	put_text(packet, TRACK_NAME, name);
	protobuf_put_number(packet, TRACK_PARENT, parent->uuid);
	end_bytes(packet, start);
	end_packet(writer, whole);
	return insert(&writer->tracks, uuid, sizeof(*track));
}

// The program is the first library of a replay.
static void learn_names(struct writer *writer, const struct latt_event *event,
			struct track *process)
{
	const char *path =
		event->kind == LATT_EVENT_PROCESS_EXEC ? event->process_exec.exe
		: event->kind == LATT_EVENT_LIBRARY_LOAD && event->replayed && !process->named
			? event->library.path
			: NULL;
	AUTO_JSON struct json_object *labels = labels_of_event(event);
	if (json_member(labels, "rank")) {
		snprintf(process->rank, sizeof(process->rank), " rank %s",
			 json_member_text(labels, "rank"));
		AUTO_FREE char *name = writer->live ? present_name(event->pid, 0) : NULL;
		describe_task(writer, process, name);
	} else if (path) {
		process->named = true;
		describe_task(writer, process, basename(path));
	} else if (event->kind == LATT_EVENT_GPU_AGENT && event->gpu_object.name) {
		uint64_t key = key_of((uint64_t)event->pid, "", event->id);
		struct agent *agent = find(&writer->agents, key);
		agent = agent ? agent : insert(&writer->agents, key, sizeof(*agent));
		snprintf(agent->name, sizeof(agent->name), "%s", event->gpu_object.name);
	}
}

static struct track *take_lane(struct writer *writer, const struct track *parent, const char *name,
			       int64_t from_ns, int64_t until_ns)
{
	struct track *track = named_track(writer, parent, name, 0);
	for (uint64_t lane = 1; track->busy_until_ns > from_ns && lane < MAX_LANES; lane++)
		track = named_track(writer, parent, name, lane);
	track->busy_until_ns = until_ns;
	return track;
}

static void put_annotation(struct buffer *packet, unsigned field, const struct latt_field *value)
{
	size_t start = begin_bytes(packet, field);
	put_text(packet, ANNOTATION_NAME, value->name);
	if (value->type == LATT_FIELD_STRING && value->string) {
		put_text(packet, ANNOTATION_STRING, value->string);
	} else if (value->type == LATT_FIELD_REAL) {
		protobuf_put_key(packet, ANNOTATION_DOUBLE, WIRE_64_BITS);
		pack_put(packet, &value->real, sizeof(value->real));
	} else if (!fields_is_null(value)) {
		protobuf_put_number(
			packet, value->type == LATT_FIELD_INT ? ANNOTATION_INT : ANNOTATION_POINTER,
			value->address);
	}
	end_bytes(packet, start);
}

static void put_if_known(struct buffer *packet, struct latt_field value)
{
	if (!fields_is_null(&value))
		put_annotation(packet, EVENT_ANNOTATION, &value);
}

static void put_if_set(struct buffer *packet, const char *name, uint64_t value)
{
	if (value)
		put_if_known(packet, (struct latt_field){ name, LATT_FIELD_INT, .address = value });
}

static void put_fields(struct buffer *packet, const struct latt_event *event)
{
	const struct schema_event *schema = schema_find(event->kind);
	const char *subject = fields_subject(event);
	put_text(packet, EVENT_CATEGORY, schema->name);
	put_text(packet, EVENT_NAME, subject ? subject : schema->name);
	put_if_set(packet, "seq", event->seq);
	put_if_set(packet, "pid", (uint64_t)event->pid);
	put_if_set(packet, "id", event->id);
	put_if_set(packet, "replayed", event->replayed);
	put_if_set(packet, "ours", event->ours);
	put_if_set(packet, "untimed", event->time_ns == LATT_UNKNOWN);
	put_if_known(packet,
		     (struct latt_field){ "tool", LATT_FIELD_STRING, .string = event->tool });
	for (const struct schema_field *field = schema->fields; field->name; field++)
		put_if_known(packet, fields_get(field, event));
	if (event->kind != LATT_EVENT_RECORD || !event->record.field_count)
		return;
	size_t start = begin_bytes(packet, EVENT_ANNOTATION);
	put_text(packet, ANNOTATION_NAME, "fields");
	FOR_EACH (own, event->record.fields, event->record.field_count)
		put_annotation(packet, ANNOTATION_ENTRY, own);
	end_bytes(packet, start);
}

// `event` is NULL for the end of a span.
static void put_event(struct writer *writer, const struct track *track, enum perfetto_type type,
		      int64_t time_ns, const struct latt_event *event)
{
	struct buffer *packet = &writer->packet;
	size_t whole = begin_packet(writer);
	protobuf_put_number(packet, PACKET_TIMESTAMP, (uint64_t)time_ns);
	protobuf_put_number(packet, PACKET_CLOCK_ID, BUILTIN_MONOTONIC);
	size_t start = begin_bytes(packet, PACKET_TRACK_EVENT);
	protobuf_put_number(packet, EVENT_TYPE, type);
	protobuf_put_number(packet, EVENT_TRACK, track->uuid);
	if (event)
		put_fields(packet, event);
	int64_t correlation = event && type == TYPE_BEGIN ? fields_number(event, "correlation") : 0;
	if (correlation > 0) {
		uint64_t flow = key_of((uint64_t)event->pid, "", (uint64_t)correlation);
		protobuf_put_key(packet, EVENT_FLOW, WIRE_64_BITS);
		pack_put(packet, &flow, sizeof(flow));
	}
	end_bytes(packet, start);
	end_packet(writer, whole);
}

// Returns false if the event is not one of a pair.
static bool add_half(struct writer *writer, const struct latt_event *event, struct track *owner,
		     int64_t time_ns)
{
	const char *kind = schema_events[event->kind].name, *suffix = strrchr(kind, '_');
	bool begins = suffix && strcmp(suffix, "_begin") == 0;
	if (!event->id || !suffix || (!begins && strcmp(suffix, "_end") != 0))
		return false;
	char name[64];
	snprintf(name, sizeof(name), "%.*s", (int)(suffix - kind), kind);
	uint64_t key = key_of((uint64_t)event->pid, name, event->id);
	struct open_slice *slice = find(&writer->open_slices, key);
	if (begins) {
		slice = slice ? slice : insert(&writer->open_slices, key, sizeof(*slice));
		slice->track = take_lane(writer, owner, name, time_ns, INT64_MAX);
		put_event(writer, slice->track, TYPE_BEGIN, time_ns, event);
	} else if (slice) {
		slice->track->busy_until_ns = time_ns;
		put_event(writer, slice->track, TYPE_END, time_ns, event);
		tdelete(slice, &writer->open_slices, compare_keys);
		free(slice);
	} else {
		put_event(writer, owner, TYPE_INSTANT, time_ns, event);
	}
	return true;
}

// A thread runs functions, which nest. Other work goes on beside it, in a queue or by kind.
static struct track *span_track(struct writer *writer, const struct latt_event *event,
				struct track *owner, int64_t from_ns, int64_t until_ns)
{
	struct track *process = task_track(writer, event->pid, 0);
	const char *kind = schema_events[event->kind].name;
	if (owner != process && fields_find(event->kind, "function"))
		return named_track(writer, owner, kind, 0);
	int64_t queue = fields_number(event, "queue");
	const struct agent *agent =
		find(&writer->agents,
		     key_of((uint64_t)event->pid, "", (uint64_t)fields_number(event, "agent")));
	char name[96];
	snprintf(name, sizeof(name), "%s%squeue %ld", agent ? agent->name : "", agent ? " " : "",
		 queue);
	return take_lane(writer, process, queue == LATT_UNKNOWN ? kind : name, from_ns, until_ns);
}

static void add(struct trace_writer *base, const struct latt_event *event)
{
	struct writer *writer = (struct writer *)base;
	int64_t time_ns = event->time_ns == LATT_UNKNOWN ? writer->latest_ns
							 : fields_clamp_time(event->time_ns);
	writer->latest_ns = GREATER(writer->latest_ns, time_ns);
	learn_names(writer, event, task_track(writer, event->pid, 0));
	struct track *owner = task_track(writer, event->pid, fields_number(event, "tid"));
	if (add_half(writer, event, owner, time_ns))
		return;
	int64_t duration_ns = fields_number(event, "duration_ns");
	if (duration_ns < 0 || !fields_is_span(event->kind)) {
		put_event(writer, owner, TYPE_INSTANT, time_ns, event);
		return;
	}
	int64_t end_ns = time_ns + fields_clamp_time(duration_ns);
	const struct track *track = span_track(writer, event, owner, time_ns, end_ns);
	put_event(writer, track, TYPE_BEGIN, time_ns, event);
	put_event(writer, track, TYPE_END, end_ns, NULL);
}

static void put_clock(struct buffer *packet, uint64_t id, int64_t time_ns)
{
	size_t start = begin_bytes(packet, SNAPSHOT_CLOCK);
	protobuf_put_number(packet, CLOCK_FIELD_ID, id);
	protobuf_put_number(packet, CLOCK_FIELD_TIMESTAMP, (uint64_t)time_ns);
	end_bytes(packet, start);
}

static void put_header(struct writer *writer, const struct trace_clock *clock)
{
	struct buffer *packet = &writer->packet;
	AUTO_JSON struct json_object *header = trace_header(clock);
	size_t whole = begin_packet(writer), start = begin_bytes(packet, PACKET_CLOCK_SNAPSHOT);
	put_clock(packet, BUILTIN_MONOTONIC, clock->start_ns);
	put_clock(packet, BUILTIN_REALTIME, clock->start_ns + clock->epoch_offset_ns);
	protobuf_put_number(packet, SNAPSHOT_PRIMARY, BUILTIN_MONOTONIC);
	end_bytes(packet, start);
	start = begin_bytes(packet, PACKET_HEADER);
	pack_put_text(packet, PERFETTO_SIGNATURE);
	pack_put_text(packet, json_object_to_json_string_ext(header, JSON_C_TO_STRING_PLAIN));
	end_bytes(packet, start);
	end_packet(writer, whole);
}

static int destroy(struct trace_writer *base)
{
	struct writer *writer = (struct writer *)base;
	int error = spool_destroy(writer->spool);
	tdestroy(writer->tracks, free);
	tdestroy(writer->open_slices, free);
	tdestroy(writer->agents, free);
	free(writer->out.data);
	free(writer->packet.data);
	free(writer);
	return error;
}

struct trace_writer *perfetto_create(struct output *output, const struct trace_clock *clock)
{
	struct writer *writer = allocate(sizeof(*writer));
	*writer = (struct writer){ { add, flush, destroy },
				   fileno(output->stream),
				   spool_create(whole_packets),
				   .latest_ns = clock->start_ns,
				   .live = clock->live };
	put_header(writer, clock);
	flush(&writer->writer);
	return &writer->writer;
}
