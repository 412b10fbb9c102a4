// Perfetto's format: a protobuf `Trace`, which is a series of `TracePacket`s. Each of our events is
// one `TrackEvent` whose category is its kind, and whose annotations are its fields.
#pragma once

#include "cli/trace/format.h"
#include "profile/protobuf.h"

// Field numbers, and values, from perfetto_trace.proto.
enum {
	TRACE_PACKET = 1
};
enum {
	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_CLOCK_ID = 58,
	PACKET_TRACK_DESCRIPTOR = 60,
	// These two are ours, and other readers pass over them.
	PACKET_HEADER = 2046, // PERFETTO_SIGNATURE, then JSON.
	PACKET_PADDING = 2047,
};
enum {
	SNAPSHOT_CLOCK = 1,
	SNAPSHOT_PRIMARY = 2,
	CLOCK_FIELD_ID = 1,
	CLOCK_FIELD_TIMESTAMP = 2
};
enum {
	BUILTIN_REALTIME = 1,
	BUILTIN_MONOTONIC = 3
};
enum {
	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5
};
enum {
	TASK_PID = 1,
	TASK_TID = 2,
	THREAD_NAME = 5,
	PROCESS_NAME = 6,
};
enum {
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK = 11,
	EVENT_CATEGORY = 22,
	EVENT_NAME = 23,
	EVENT_FLOW = 47,
};
enum perfetto_type {
	TYPE_BEGIN = 1,
	TYPE_END,
	TYPE_INSTANT
};
enum {
	ANNOTATION_INT = 4,
	ANNOTATION_DOUBLE = 5,
	ANNOTATION_STRING = 6,
	ANNOTATION_POINTER = 7,
	ANNOTATION_NAME = 10,
	ANNOTATION_ENTRY = 11,
};

#define PERFETTO_SIGNATURE "lateattach trace "

struct trace_writer *perfetto_create(struct output *output, const struct trace_clock *clock);
