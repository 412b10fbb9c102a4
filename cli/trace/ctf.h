// CTF 1.8: a directory with `metadata`, which describes the events, and files of packets.
#pragma once

#include "cli/trace/format.h"

#define CTF_METADATA "metadata"
#define CTF_STREAM "stream_%d"
#define CTF_MAX_STREAMS 128
#define CTF_MAGIC 0xc1fc1fc1

// The metadata describes these two.
struct __attribute__((packed)) ctf_packet {
	uint32_t magic;
	uint64_t stream;
	uint64_t begin_ns, end_ns;
	uint32_t content_bits, packet_bits;
};

// After it come the tool's name, the kind's fields, and a record's own.
struct __attribute__((packed)) ctf_event {
	uint16_t kind;
	uint64_t timestamp;
	uint64_t seq;
	int64_t time_ns;
	int32_t pid;
	uint64_t id;
	uint8_t replayed, ours;
	uint32_t nulls; // A bit for each of the kind's fields.
};

// The type of a record's own field is an enum latt_field_type, or this with no value after it.
#define CTF_NULL 0

// What the metadata says of a kind. Files outlive the schema that they were written by.
struct ctf_kind {
	bool declared, has_own_fields;
	enum latt_event_kind kind; // 0 if it is new to us.
	int field_count;
	struct ctf_field {
		char name[64];
		enum latt_field_type type;
	} fields[32];
};

#define CTF_MAX_KINDS 256

void ctf_print_metadata(FILE *stream, const struct trace_clock *clock);
// `kinds` has room for CTF_MAX_KINDS. It reports failure.
bool ctf_read_metadata(struct trace_reader *reader, const char *directory, struct ctf_kind *kinds);
bool ctf_is_ours(const char *directory);
// For reading, if it is a plain file. Otherwise NULL, with errno set.
FILE *ctf_open_file(const char *path);

// Makes or opens the directory for an output, and refuses one that holds anything but our trace.
enum exit_status ctf_open_output(struct output *output, const char *path);
struct trace_writer *ctf_create(struct output *output, const struct trace_clock *clock);
