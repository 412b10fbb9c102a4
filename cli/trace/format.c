#include "cli/trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "cli/trace/fields.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "proto/macros.h"

#define CLOCK_READINGS 10

static const struct trace_format *const formats[] = { &trace_jsonl, &trace_ctf, &trace_perfetto };

const struct trace_format *trace_format_named(const char *name)
{
	FOR_EACH (format, formats, ARRAY_SIZE(formats))
		if (strcmp((*format)->name, name) == 0)
			return *format;
	return NULL;
}

const struct trace_format *trace_format_for_name(const char *path)
{
	const char *dot = strrchr(path, '.');
	size_t length = dot ? strcspn(dot, "/") : 0;
	if (!dot || dot[length + strspn(dot + length, "/")])
		return NULL;
	FOR_EACH (format, formats, ARRAY_SIZE(formats))
		FOR_EACH (each, (*format)->extensions, ARRAY_SIZE((*format)->extensions))
			if (*each && strlen(*each) == length && strncmp(*each, dot, length) == 0)
				return *format;
	return NULL;
}

const struct trace_format *trace_format_of_content(const char *path, const char *head, size_t size)
{
	FOR_EACH (format, formats, ARRAY_SIZE(formats))
		if ((*format)->recognises(path, head, size))
			return *format;
	return NULL;
}

static void set_boot_id(struct trace_clock *clock, const char *text)
{
	int length = 0;
	sscanf(text, "%*8[0-9a-f]-%*4[0-9a-f]-%*4[0-9a-f]-%*4[0-9a-f]-%*12[0-9a-f]%n", &length);
	if (length == sizeof(clock->boot_id) - 1)
		snprintf(clock->boot_id, sizeof(clock->boot_id), "%.*s", length, text);
}

// We may be preempted between two readings, so those that are closest together count.
struct trace_clock trace_clock_now(void)
{
	struct trace_clock clock = { .start_ns = clock_now_ns(), .live = true };
	int64_t least_ns = INT64_MAX;
	for (int i = 0; i < CLOCK_READINGS; i++) {
		int64_t before_ns = clock_now_ns();
		int64_t real_ns = clock_calendar_ns();
		int64_t gap_ns = clock_now_ns() - before_ns;
		if (gap_ns < least_ns)
			clock.epoch_offset_ns = GREATER(real_ns - before_ns - gap_ns / 2, 0);
		least_ns = LESSER(least_ns, gap_ns);
	}
	char line[64] = "";
	file_read_at(AT_FDCWD, line, sizeof(line), "/proc/sys/kernel/random/boot_id");
	set_boot_id(&clock, line);
	return clock;
}

struct json_object *trace_header(const struct trace_clock *clock)
{
	struct json_object *header = json_object_new_object();
	json_add(header, "version", json_int(TRACE_VERSION));
	json_add(header, "boot_id", *clock->boot_id ? json_text(clock->boot_id) : NULL);
	json_add(header, "epoch_offset_ns",
		 clock->epoch_offset_ns ? json_int(clock->epoch_offset_ns) : NULL);
	return header;
}

void trace_set_clock(struct trace_reader *reader, const char *boot_id, int64_t epoch_offset_ns)
{
	set_boot_id(&reader->clock, boot_id ? boot_id : "");
	reader->clock.epoch_offset_ns = fields_clamp_time(epoch_offset_ns);
}

bool trace_read_header(struct trace_reader *reader, const char *path, struct json_object *header)
{
	trace_set_clock(reader, json_member_text(header, "boot_id"),
			json_member_int(header, "epoch_offset_ns"));
	return trace_check_version(reader, path, json_member_int(header, "version"));
}

bool trace_check_version(struct trace_reader *reader, const char *path, int64_t version)
{
	if (version == TRACE_VERSION)
		return true;
	message("%s is of version %ld, and we read version %d; use the lateattach that wrote it",
		path, version, TRACE_VERSION);
	reader->failed = true;
	return false;
}

bool trace_damaged(struct trace_reader *reader, const char *path, const char *unit,
		   int64_t position, const char *fault)
{
	message("%s, %s %ld: %s; mend that, or cut the file there to keep what comes before", path,
		unit, position, fault);
	reader->failed = true;
	return false;
}

bool trace_unreadable(struct trace_reader *reader, const char *path)
{
	message("cannot read %s: %s; check the file", path, strerror(errno));
	reader->failed = true;
	return false;
}
