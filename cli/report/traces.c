// `report` for traces. The files are read through once for the summary, which also checks them, and
// only then converted.
#include <stdlib.h>
#include <string.h>

#include "cli/labels/in_trace.h"
#include "cli/report/report.h"
#include "cli/trace/fields.h"
#include "cli/trace/format.h"
#include "cli/trace/summary.h"
#include "cli/views/views.h"
#include "daemon/service/reply.h"
#include "proto/macros.h"

struct source {
	const char *path;
	struct trace_reader *reader;
	const struct latt_event *head; // NULL at its end.
	int64_t shift_ns;
};

// The files' events as one stream. Each file keeps its order, and the earliest comes next.
struct weave {
	struct source *sources, *taken;
	size_t count;
	struct trace_clock clock;
	struct cast *cast;
	struct latt_event event;
	uint64_t seq;
	bool failed;
};

static const struct trace_format *format_of(const char *path)
{
	char head[REPORT_HEAD_SIZE + 1] = "";
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(head, 1, REPORT_HEAD_SIZE, file) : 0;
	if (file)
		fclose(file);
	const struct trace_format *format = trace_format_of_content(path, head, size);
	return format ? format : &trace_jsonl; // It has just changed, and the reader will say so.
}

static void advance(struct weave *weave, struct source *source)
{
	source->head = source->reader->next(source->reader);
	weave->failed |= source->reader->failed;
}

// Times of one boot are on one clock. Others are moved, by the wall clock, to the earliest boot's.
static void align_clocks(struct weave *weave)
{
	struct trace_clock *common = &weave->clock;
	FOR_EACH (source, weave->sources, weave->count) {
		int64_t offset_ns = source->reader->clock.epoch_offset_ns;
		if (offset_ns && (!common->epoch_offset_ns || offset_ns < common->epoch_offset_ns))
			*common = source->reader->clock;
	}
	FOR_EACH (source, weave->sources, weave->count) {
		const struct trace_clock *own = &source->reader->clock;
		if (!own->epoch_offset_ns || strcmp(own->boot_id, common->boot_id) == 0)
			continue;
		const struct source *first = weave->sources;
		while (strcmp(first->reader->clock.boot_id, own->boot_id) != 0)
			first++;
		source->shift_ns = first < source && first->shift_ns
					   ? first->shift_ns
					   : own->epoch_offset_ns - common->epoch_offset_ns;
	}
}

static void weave_init(struct weave *weave, char **paths, struct timeline *timeline)
{
	size_t count = 0;
	while (paths[count])
		count++;
	*weave = (struct weave){ allocate((count + 1) * sizeof(*weave->sources)) };
	for (; *paths && !weave->failed; paths++) {
		struct source *source = &weave->sources[weave->count++];
		*source = (struct source){ *paths, format_of(*paths)->open(*paths) };
		advance(weave, source);
	}
	align_clocks(weave);
	weave->cast = cast_create(timeline, weave->clock.epoch_offset_ns);
}

static void weave_deinit(struct weave *weave)
{
	FOR_EACH (source, weave->sources, weave->count)
		source->reader->destroy(source->reader);
	free(weave->sources);
	cast_destroy(weave->cast);
}

static int64_t time_of(const struct source *source)
{
	int64_t time_ns = source->head->time_ns;
	return time_ns == LATT_UNKNOWN || !source->shift_ns
		       ? time_ns
		       : fields_clamp_time(time_ns) + source->shift_ns;
}

static const struct latt_event *weave_next(struct weave *weave)
{
	if (weave->taken)
		advance(weave, weave->taken);
	weave->taken = NULL;
	FOR_EACH (source, weave->sources, weave->count)
		if (source->head && (!weave->taken || time_of(source) < time_of(weave->taken)))
			weave->taken = source;
	if (!weave->taken || weave->failed)
		return NULL;
	weave->event = *weave->taken->head;
	weave->event.time_ns = time_of(weave->taken);
	if (weave->count > 1)
		weave->event.seq = ++weave->seq;
	cast_take(weave->cast,
		  weave->taken->reader->place + (size_t)(weave->taken - weave->sources),
		  &weave->event);
	return &weave->event;
}

// Returns NULL after reporting a failure.
static struct json_object *summarise(char **paths, struct timeline *timeline)
{
	struct weave weave;
	weave_init(&weave, paths, timeline);
	struct summary *summary = summary_create();
	for (const struct latt_event *event; (event = weave_next(&weave));)
		summary_add(summary, event);
	struct json_object *reply = weave.failed ? NULL : summary_json(summary);
	struct json_object *gaps =
		reply ? json_add(reply, "incomplete", json_object_new_array()) : NULL;
	FOR_EACH (source, weave.sources, gaps ? weave.count : 0) {
		if (source->reader->cut_short)
			reply_add_gap(gaps, source->path, "it is cut short within an event");
		if (source->reader->skipped)
			reply_add_gap(
				gaps, source->path,
				"events of kinds that this lateattach does not know are left out");
		if (weave.clock.epoch_offset_ns && !source->reader->clock.epoch_offset_ns)
			reply_add_gap(gaps, source->path,
				      "it names no clock, so its times are taken as they are");
	}
	summary_destroy(summary);
	weave_deinit(&weave);
	return reply;
}

static enum exit_status convert(const struct command *command, struct json_object *summary,
				struct output *output)
{
	struct weave weave;
	weave_init(&weave, command->files, NULL);
	weave.clock.start_ns = json_member_int(summary, "start_ns");
	struct trace_writer *writer = command->trace_format->create(output, &weave.clock);
	for (const struct latt_event *event; !writer->error && (event = weave_next(&weave));)
		writer->add(writer, event);
	writer->flush(writer);
	int error = writer->destroy(writer);
	weave_deinit(&weave);
	view_gaps_briefly(summary);
	return error ? output_failure(output, error) : weave.failed ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status show_timeline(const struct command *command, struct output *output)
{
	struct timeline *timeline = timeline_create(command);
	timeline_set_type(timeline, "events", "count");
	AUTO_JSON struct json_object *summary = summarise(command->files, timeline);
	enum exit_status status =
		summary ? timeline_present(timeline, json_member(summary, "incomplete"), output)
			: EXIT_FAILED;
	timeline_destroy(timeline);
	return status;
}

static enum exit_status run(const struct command *command, struct output *output)
{
	if (json_member(command->request, "by"))
		return show_timeline(command, output);
	AUTO_JSON struct json_object *summary = summarise(command->files, NULL);
	if (!summary || output_begin(output))
		return EXIT_FAILED;
	if (command->trace_format)
		return convert(command, summary, output);
	if (command->json)
		json_print(summary, output->stream);
	else
		view_trace(output->stream, summary, command);
	return EXIT_DONE;
}

static bool recognises(const char *path, const char *head, size_t size)
{
	return trace_format_of_content(path, head, size);
}

const struct report_kind report_traces = { "a trace", recognises, run };
