// Trace files. Each format is written and read by the event schema alone, so it knows no kind of
// event but a tool's own record, whose fields the schema cannot list.
#pragma once

#include "cli/output.h"

#define TRACE_VERSION 1 // Of each format. A new kind of event, or a new field, does not raise it.
// A kill can cut a write short, but only between pages. So no packet lies across this boundary.
#define TRACE_PAGE_SIZE 4096
#define TRACE_MAX_EVENT_SIZE ((size_t)16 << 20) // In a file that is read.

// Which CLOCK_MONOTONIC the times are on.
struct trace_clock {
	char boot_id[37];	 // Empty if it is unknown.
	int64_t epoch_offset_ns; // What to add for the time since 1970; 0 if it is unknown.
	int64_t start_ns; // For writers: where to put the first events, if they have no time.
	bool live;	  // For writers: the events are happening now, on this host.
};

struct trace_writer {
	void (*add)(struct trace_writer *writer, const struct latt_event *event);
	void (*flush)(struct trace_writer *writer);
	// Waits for what was flushed to be written. Returns `error`, or a later one.
	int (*destroy)(struct trace_writer *writer);
	int error; // An errno value. From then on nothing is written, and the file stays readable.
};

struct trace_reader {
	// NULL at the end, and on failure. The event lasts until the next call.
	const struct latt_event *(*next)(struct trace_reader *reader);
	void (*destroy)(struct trace_reader *reader);
	struct trace_clock clock;
	uint64_t place; // Of the last event. It differs among the hosts of one file, if that tells.
	bool failed;	// That has been reported.
	bool cut_short; // The file ends within an event.
	int64_t skipped; // Events of kinds that we do not know.
};

struct trace_format {
	const char *name, *extensions[2];
	bool is_binary;
	// As output_open(). A binary format refuses what it cannot seek in.
	enum exit_status (*open_output)(struct output *output, const char *path);
	// The output must have begun.
	struct trace_writer *(*create)(struct output *output, const struct trace_clock *clock);
	// As in struct report_kind.
	bool (*recognises)(const char *path, const char *head, size_t size);
	// The reader may have failed already.
	struct trace_reader *(*open)(const char *path);
};

extern const struct trace_format trace_jsonl, trace_ctf, trace_perfetto;

// Each returns NULL if there is none.
const struct trace_format *trace_format_named(const char *name);
const struct trace_format *trace_format_for_name(const char *path);
const struct trace_format *trace_format_of_content(const char *path, const char *head, size_t size);

// This host's, now.
struct trace_clock trace_clock_now(void);
// The version and the clock, as JSON Lines and Perfetto files hold them.
struct json_object *trace_header(const struct trace_clock *clock);

// For readers. Each reports what is wrong, and then returns false. `unit` is "line" or "byte".
bool trace_read_header(struct trace_reader *reader, const char *path, struct json_object *header);
bool trace_check_version(struct trace_reader *reader, const char *path, int64_t version);
bool trace_damaged(struct trace_reader *reader, const char *path, const char *unit,
		   int64_t position, const char *fault);
bool trace_unreadable(struct trace_reader *reader, const char *path);
void trace_set_clock(struct trace_reader *reader, const char *boot_id, int64_t epoch_offset_ns);
