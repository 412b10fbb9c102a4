// Protocol buffers' wire format, which pprof and Perfetto files have.
#pragma once

#include <stdint.h>

#include "profile/buffer.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
};

void protobuf_put_varint(struct buffer *buffer, uint64_t value);
void protobuf_put_key(struct buffer *buffer, uint64_t field, enum wire_type type);
void protobuf_put_number(struct buffer *buffer, uint64_t field, uint64_t value);
void protobuf_put_bytes(struct buffer *buffer, uint64_t field, const char *data, size_t size);

struct protobuf_field {
	uint64_t number;
	enum wire_type type;
	uint64_t value;	     // 0 unless it is a varint.
	struct cursor bytes; // For any type: its content.
};

// Both return what is wrong, or NULL.
const char *protobuf_take_varint(struct cursor *cursor, uint64_t *ret);
const char *protobuf_take_field(struct cursor *cursor, struct protobuf_field *ret);
