// Telling what a file is.
#include <stdarg.h>
#include <string.h>

#include "profile/formats.h"
#include "proto/macros.h"

#define SNIFF_SIZE 4096

bool profile_complain(struct profile_complaint *complaint, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(complaint->text, sizeof(complaint->text), format, arguments);
	va_end(arguments);
	return false;
}

// Each pprof file has small numbers near its start, which text has not.
static bool is_text(const char *data, size_t size)
{
	FOR_EACH (byte, data, LESSER(size, SNIFF_SIZE))
		if ((unsigned char)*byte < '\t')
			return false;
	return true;
}

// A file whose strings come first can look like text, and a name can hold anything; so the other
// reader gets a try too, but the complaint is that of the likelier.
static struct profile *read_plain(const char *data, size_t size,
				  struct profile_complaint *complaint)
{
	bool text = is_text(data, size);
	struct profile_complaint ignored;
	for (int tries = 0; tries < 2; tries++, text = !text, complaint = &ignored) {
		struct profile *profile = profile_create();
		if (!profile)
			profile_complain(complaint, "out of memory");
		else if ((text ? profile_read_folded : profile_read_pprof)(profile, data, size,
									   complaint))
			return profile;
		profile_destroy(profile);
	}
	return NULL;
}

struct profile *profile_read(const char *data, size_t size, struct profile_complaint *complaint)
{
	if (size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0)) {
		profile_complain(complaint, "byte 0: it is in UTF-16, and must be in UTF-8");
		return NULL;
	}
	if (size < 2 || memcmp(data, "\x1f\x8b", 2) != 0)
		return read_plain(size ? data : "", size, complaint);
	AUTO_BUFFER struct buffer plain = { 0 };
	size_t offset;
	const char *fault = buffer_gunzip(data, size, PROFILE_MAX_FILE_SIZE, &plain, &offset);
	if (!fault)
		return read_plain(plain.data, plain.size, complaint);
	profile_complain(complaint, "byte %zu: %s", offset, fault);
	return NULL;
}

struct profile *profile_unpack(const char *packed, struct profile_complaint *complaint)
{
	AUTO_BUFFER struct buffer file = { 0 };
	size_t offset;
	if (!buffer_from_base64(packed, &file, &offset))
		profile_complain(complaint, "character %zu: it is not base64", offset);
	else if (file.failed)
		profile_complain(complaint, "out of memory");
	else
		return profile_read(file.data, file.size, complaint);
	return NULL;
}
