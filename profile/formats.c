#include "profile/formats.h"

#include <string.h>

#include "proto/macros.h"

static const struct profile_format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, true, profile_write_pprof },
	{ "folded", { ".folded", ".collapsed" }, false, profile_write_folded },
	{ "speedscope", { ".speedscope.json", ".speedscope" }, false, profile_write_speedscope },
	{ "html", { ".html", ".htm" }, true, profile_write_page },
};

const struct profile_format *profile_format_named(const char *name)
{
	FOR_EACH (format, formats, ARRAY_SIZE(formats))
		if (strcmp(format->name, name) == 0)
			return format;
	return NULL;
}

const struct profile_format *profile_format_of_path(const char *path)
{
	size_t length = strlen(path);
	FOR_EACH (format, formats, ARRAY_SIZE(formats))
		for (const char *const *end = format->extensions; *end; end++)
			if (length >= strlen(*end) &&
			    strcasecmp(path + length - strlen(*end), *end) == 0)
				return format;
	return NULL;
}
