#include "profile/buffer.h"

#define ZLIB_CONST
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "proto/macros.h"

#define CHUNK_SIZE 16384
#define GZIP_WINDOW (16 + MAX_WBITS)
#define MEMORY_LEVEL 8

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
	size_t capacity = 2 * (buffer->size + more) + 1;
	char *grown = realloc(buffer->data, capacity);
	buffer->failed |= !grown;
	if (!grown)
		return false;
	buffer->data = grown;
	buffer->capacity = capacity;
	return true;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	if (size >= buffer->capacity - buffer->size && !buffer_grow(buffer, size))
		return;
	if (size)
		memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

static int step(z_stream *stream, int (*work)(z_stream *, int), int flush, struct buffer *ret)
{
	unsigned char chunk[CHUNK_SIZE];
	stream->next_out = chunk;
	stream->avail_out = sizeof(chunk);
	int result = work(stream, flush);
	buffer_append(ret, chunk, sizeof(chunk) - stream->avail_out);
	stream->next_out = NULL;
	return result;
}

void buffer_gzip(const struct buffer *plain, struct buffer *ret)
{
	z_stream stream = { (const unsigned char *)plain->data, (unsigned int)plain->size };
	int result = plain->failed || plain->size > UINT_MAX
			     ? Z_MEM_ERROR
			     : deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
					    MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	while (result == Z_OK)
		result = step(&stream, deflate, Z_FINISH, ret);
	ret->failed |= result != Z_STREAM_END;
	deflateEnd(&stream);
}

const char *buffer_gunzip(const char *data, size_t size, size_t limit, struct buffer *ret,
			  size_t *offset_ret)
{
	z_stream stream = { (const unsigned char *)data, (unsigned int)LESSER(size, UINT_MAX) };
	int result = inflateInit2(&stream, GZIP_WINDOW);
	while (result == Z_OK && ret->size <= limit && !ret->failed) {
		result = step(&stream, inflate, Z_NO_FLUSH, ret);
		if (result == Z_STREAM_END && stream.avail_in) // gzip allows several members.
			result = inflateReset(&stream);
	}
	*offset_ret = (size_t)((const char *)stream.next_in - data);
	inflateEnd(&stream);
	if (ret->failed || result == Z_MEM_ERROR)
		return "out of memory";
	if (ret->size > limit)
		return "it unpacks to more than a profile may have";
	return result == Z_STREAM_END  ? NULL
	       : result == Z_BUF_ERROR ? "its gzip data is cut short"
				       : "its gzip data is damaged";
}

void buffer_to_base64(const struct buffer *plain, struct buffer *ret)
{
	ret->failed |= plain->failed;
	for (size_t at = 0; at < plain->size; at += 3) {
		size_t count = LESSER(plain->size - at, 3);
		uint32_t bits = 0;
		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)(unsigned char)plain->data[at + i] << (16 - 8 * i);
		char group[] = "====";
		for (size_t i = 0; i <= count; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		buffer_append(ret, group, strlen(group));
	}
}

bool buffer_from_base64(const char *text, struct buffer *ret, size_t *offset_ret)
{
	uint32_t bits = 0, count = 0;
	*offset_ret = strspn(text, digits);
	for (size_t at = 0; at < *offset_ret; at++) {
		bits = (bits & 0xff) << 6 | (uint32_t)(strchr(digits, text[at]) - digits);
		count += 6;
		if (count >= 8) {
			count -= 8;
			buffer_append(ret, &(unsigned char){ (unsigned char)(bits >> count) }, 1);
		}
	}
	const char *rest = text + *offset_ret;
	return !rest[strspn(rest, "=")];
}
