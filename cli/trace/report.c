// `report` for traces. The files are read through once for the summary, which also checks them, and
// only then converted.
#include "cli/report/report.h"

#include <stdlib.h>
#include <string.h>

#include "cli/labels/in_trace.h"
#include "cli/trace/fields.h"
#include "cli/trace/format.h"
#include "cli/trace/summary.h"
#include "cli/views/views.h"
#include "proto/macros.h"

struct source {
	const char *path;
	struct trace_reader *reader;
	const struct latt_event *head; // NULL at its end.
	int64_t shift_ns;
};

// The files' events as one stream. Each file keeps its order, and the earliest comes next.
struct merger {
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

static void advance(struct merger *merger, struct source *source)
{
	source->head = source->reader->next(source->reader);
	merger->failed |= source->reader->failed;
}

// Times of one boot are on one clock. Others are moved, by the wall clock, to the earliest boot's.
static void align_clocks(struct merger *merger)
{
	struct trace_clock *common = &merger->clock;
	FOR_EACH (source, merger->sources, merger->count) {
		int64_t offset_ns = source->reader->clock.epoch_offset_ns;
		if (offset_ns && (!common->epoch_offset_ns || offset_ns < common->epoch_offset_ns))
			*common = source->reader->clock;
	}
	FOR_EACH (source, merger->sources, merger->count) {
		const struct trace_clock *own = &source->reader->clock;
		if (!own->epoch_offset_ns || strcmp(own->boot_id, common->boot_id) == 0)
			continue;
		const struct source *first = merger->sources;
		while (strcmp(first->reader->clock.boot_id, own->boot_id) != 0)
			first++;
		source->shift_ns = first < source && first->shift_ns
					   ? first->shift_ns
					   : own->epoch_offset_ns - common->epoch_offset_ns;
	}
}

static void merger_init(struct merger *merger, char **paths, struct timeline *timeline)
{
	size_t count = 0;
	while (paths[count])
		count++;
	*merger = (struct merger){ allocate((count + 1) * sizeof(*merger->sources)) };
	for (; *paths && !merger->failed; paths++) {
		struct source *source = &merger->sources[merger->count++];
		*source = (struct source){ *paths, format_of(*paths)->open(*paths) };
		advance(merger, source);
	}
	align_clocks(merger);
	merger->cast = cast_create(timeline, merger->clock.epoch_offset_ns);
}

static void merger_deinit(struct merger *merger)
{
	FOR_EACH (source, merger->sources, merger->count)
		source->reader->destroy(source->reader);
	free(merger->sources);
	cast_destroy(merger->cast);
}

static int64_t time_of(const struct source *source)
{
	int64_t time_ns = source->head->time_ns;
	return time_ns == LATT_UNKNOWN || !source->shift_ns
		       ? time_ns
		       : fields_clamp_time(time_ns) + source->shift_ns;
}

static const struct latt_event *merger_next(struct merger *merger)
{
	if (merger->taken)
		advance(merger, merger->taken);
	merger->taken = NULL;
	FOR_EACH (source, merger->sources, merger->count)
		if (source->head && (!merger->taken || time_of(source) < time_of(merger->taken)))
			merger->taken = source;
	if (!merger->taken || merger->failed)
		return NULL;
	merger->event = *merger->taken->head;
	merger->event.time_ns = time_of(merger->taken);
	if (merger->count > 1)
		merger->event.seq = ++merger->seq;
	cast_take(merger->cast,
		  merger->taken->reader->place + (size_t)(merger->taken - merger->sources),
		  &merger->event);
	return &merger->event;
}

static void add_gap(struct json_object *gaps, const char *path, const char *reason)
{
	struct json_object *gap = json_append_object(gaps);
	json_add(gap, "part", json_text(path));
	json_add(gap, "reason", json_text(reason));
}

// Returns NULL after reporting a failure.
static struct json_object *summarise(char **paths, struct timeline *timeline)
{
	struct merger merger;
	merger_init(&merger, paths, timeline);
	struct summary *summary = summary_create();
	for (const struct latt_event *event; (event = merger_next(&merger));)
		summary_add(summary, event);
	struct json_object *reply = merger.failed ? NULL : summary_json(summary);
	struct json_object *gaps =
		reply ? json_add(reply, "incomplete", json_object_new_array()) : NULL;
	FOR_EACH (source, merger.sources, gaps ? merger.count : 0) {
		if (source->reader->cut_short)
			add_gap(gaps, source->path, "it is cut short within an event");
		if (source->reader->skipped)
			add_gap(gaps, source->path,
				"events of kinds that this lateattach does not know are left out");
		if (merger.clock.epoch_offset_ns && !source->reader->clock.epoch_offset_ns)
			add_gap(gaps, source->path,
				"it names no clock, so its times are taken as they are");
	}
	summary_destroy(summary);
	merger_deinit(&merger);
	return reply;
}

static enum exit_status convert(const struct command *command, struct json_object *summary,
				struct output *output)
{
	struct merger merger;
	merger_init(&merger, command->files, NULL);
	merger.clock.start_ns = json_member_int(summary, "start_ns");
	struct trace_writer *writer = command->trace_format->create(output, &merger.clock);
	for (const struct latt_event *event; !writer->error && (event = merger_next(&merger));)
		writer->add(writer, event);
	writer->flush(writer);
	int error = writer->destroy(writer);
	merger_deinit(&merger);
	FOR_EACH_JSON (gap, json_member(summary, "incomplete"))
		message("%s: %s", json_member_text(gap, "part"), json_member_text(gap, "reason"));
	return error ? output_failure(output, error) : merger.failed ? EXIT_FAILED : EXIT_DONE;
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
