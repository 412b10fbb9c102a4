#include "cli/nodes/envelope.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "proto/macros.h"

#define MARK "@lateattach:"
#define PADDING "."

struct envelope {
	char mark[sizeof(MARK) - 1];
	char sender[sizeof("0123456789abcdef")]; // Each number ends in a colon.
	char count[sizeof("01234567")];
	char text[ENVELOPE_CAPACITY / 3 * 4 + 1]; // It ends in padding.
	char checksum[sizeof("01234567")];	  // Of all before. It ends in the newline.
};
_Static_assert(sizeof(struct envelope) == ENVELOPE_SIZE, "an envelope has no gaps");

static uint32_t checksum_of(const struct envelope *envelope)
{
	return (uint32_t)crc32(0, (const Bytef *)envelope, offsetof(struct envelope, checksum));
}

static void set_number(char *field, size_t size, uint64_t number, char end)
{
	snprintf(field, size, "%0*" PRIx64, (int)size - 1, number);
	field[size - 1] = end;
}

static uint64_t get_number(char *field, size_t size)
{
	field[size - 1] = '\0';
	return strtoull(field, NULL, 16);
}

void envelope_write(struct envelope_header *header, const char *bytes, size_t size,
		    struct buffer *ret)
{
	size_t done = 0;
	do {
		struct buffer part = { (char *)bytes + done,
				       LESSER(size - done, ENVELOPE_CAPACITY) };
		AUTO_BUFFER struct buffer text = { 0 };
		buffer_to_base64(&part, &text);
		ret->failed |= text.failed;
		struct envelope envelope = { MARK };
		set_number(envelope.sender, sizeof(envelope.sender), header->sender, ':');
		set_number(envelope.count, sizeof(envelope.count), header->count++, ':');
		memset(envelope.text, *PADDING, sizeof(envelope.text));
		if (text.size)
			memcpy(envelope.text, text.data, text.size);
		set_number(envelope.checksum, sizeof(envelope.checksum), checksum_of(&envelope),
			   '\n');
		buffer_append(ret, &envelope, sizeof(envelope));
		done += part.size;
	} while (done < size);
}

static bool read_at(const char *start, struct envelope_header *header_ret, struct buffer *ret)
{
	struct envelope envelope;
	memcpy(&envelope, start, ENVELOPE_SIZE - 1);
	if (checksum_of(&envelope) != get_number(envelope.checksum, sizeof(envelope.checksum)))
		return false;
	header_ret->sender = get_number(envelope.sender, sizeof(envelope.sender));
	header_ret->count = (uint32_t)get_number(envelope.count, sizeof(envelope.count));
	envelope.text[sizeof(envelope.text) - 1] = '\0';
	envelope.text[strcspn(envelope.text, PADDING)] = '\0';
	size_t offset;
	return buffer_from_base64(envelope.text, ret, &offset);
}

bool envelope_read(const char *line, size_t length, struct envelope_header *header_ret,
		   struct buffer *ret)
{
	const char *end = line + length;
	for (; (line = memmem(line, (size_t)(end - line), MARK, strlen(MARK))); line++)
		if (end - line >= ENVELOPE_SIZE - 1 && read_at(line, header_ret, ret))
			return true;
	return false;
}
