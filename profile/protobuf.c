#include "profile/protobuf.h"

void protobuf_put_varint(struct buffer *buffer, uint64_t value)
{
	unsigned char bytes[10];
	size_t size = 0;
	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (unsigned char)(value | 0x80);
	bytes[size++] = (unsigned char)value;
	buffer_append(buffer, bytes, size);
}

void protobuf_put_key(struct buffer *buffer, uint64_t field, enum wire_type type)
{
	protobuf_put_varint(buffer, field << 3 | type);
}

void protobuf_put_number(struct buffer *buffer, uint64_t field, uint64_t value)
{
	protobuf_put_key(buffer, field, WIRE_VARINT);
	protobuf_put_varint(buffer, value);
}

void protobuf_put_bytes(struct buffer *buffer, uint64_t field, const char *data, size_t size)
{
	protobuf_put_key(buffer, field, WIRE_BYTES);
	protobuf_put_varint(buffer, size);
	buffer_append(buffer, data, size);
}

const char *protobuf_take_varint(struct cursor *cursor, uint64_t *ret)
{
	*ret = 0;
	uint8_t byte;
	for (int shift = 0; shift < 64 && cursor_take(cursor, &byte, 1); shift += 7) {
		*ret |= (uint64_t)(byte & (shift == 63 ? 1 : 0x7f)) << shift;
		if (byte < 0x80)
			return NULL;
	}
	return "a number has no end";
}

const char *protobuf_take_field(struct cursor *cursor, struct protobuf_field *ret)
{
	uint64_t key, size = 0;
	const char *fault = protobuf_take_varint(cursor, &key);
	*ret = (struct protobuf_field){ key >> 3, key & 7, .bytes = { cursor->at, cursor->at } };
	if (fault)
		return fault;
	if (!ret->number || (ret->type > WIRE_BYTES && ret->type != WIRE_32_BITS))
		return "that is no field";
	if (ret->type == WIRE_VARINT) {
		fault = protobuf_take_varint(cursor, &ret->value);
	} else if (ret->type == WIRE_BYTES) {
		fault = protobuf_take_varint(cursor, &size);
		ret->bytes.at = cursor->at;
	} else {
		size = ret->type == WIRE_64_BITS ? sizeof(uint64_t) : sizeof(uint32_t);
	}
	if (!fault && !cursor_take(cursor, NULL, size))
		fault = "a field is cut short";
	ret->bytes.end = cursor->at;
	return fault;
}
