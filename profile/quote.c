#include "profile/quote.h"

#include <string.h>

#include "proto/text.h"

void quote_text(FILE *stream, const char *text)
{
	fputc('"', stream);
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);
		if (!length || text_is_control(code_point))
			fprintf(stream, "\\\\x%02x", (unsigned char)*text++);
		else if (strchr("\"\\<>&", *text))
			fprintf(stream, "\\u%04x", (unsigned int)*text++);
		else
			for (const char *end = text + length; text < end; text++)
				fputc(*text, stream);
	}
	fputc('"', stream);
}
