// speedscope's own format, with one sampled profile for each type of value.
#include <string.h>

#include "profile/filter.h"
#include "profile/formats.h"
#include "profile/quote.h"
#include "proto/macros.h"

static const char *unit_for(const char *unit)
{
	static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds", "bytes" };
	FOR_EACH (each, known, ARRAY_SIZE(known))
		if (strcmp(*each, unit) == 0)
			return *each;
	return "none";
}

static void write_frames(const struct profile *profile, FILE *stream)
{
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		fputs(frame ? ",{\"name\":" : "{\"name\":", stream);
		quote_text(stream, profile_function(profile, frame));
		fputs(",\"file\":", stream);
		quote_text(stream, profile_text(profile, profile_frame(profile, frame)->library));
		fputc('}', stream);
	}
}

// It refuses a weight that is negative, so those are left out.
static void write_type(const struct profile *profile, size_t type, FILE *stream)
{
	fputs("{\"type\":\"sampled\",\"name\":", stream);
	quote_text(stream, profile_text(profile, profile->types[type].name));
	fprintf(stream, ",\"unit\":\"%s\",\"samples\":[",
		unit_for(profile_text(profile, profile->types[type].unit)));
	int64_t total = 0;
	FOR_EACH_SAMPLE (sample, profile) {
		if (sample.values[type] <= 0)
			continue;
		fputs(total ? ",[" : "[", stream);
		for (size_t i = sample.depth; i--;)
			fprintf(stream, "%u%c", sample.frames[i], i ? ',' : ']');
		total += sample.values[type];
	}
	fputs("],\"weights\":[", stream);
	const char *comma = "";
	FOR_EACH_SAMPLE (sample, profile) {
		if (sample.values[type] <= 0)
			continue;
		fprintf(stream, "%s%ld", comma, sample.values[type]);
		comma = ",";
	}
	fprintf(stream, "],\"startValue\":0,\"endValue\":%ld}", total);
}

bool profile_write_speedscope(const struct profile *whole, FILE *stream)
{
	AUTO_PROFILE struct profile *profile = profile_by_function(whole, true);
	if (!profile)
		return false;
	fprintf(stream,
		"{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		"\"exporter\":\"lateattach\",\"activeProfileIndex\":%zu,\"shared\":{\"frames\":[",
		profile->shown);
	write_frames(profile, stream);
	fputs("]},\"profiles\":[", stream);
	for (size_t type = 0; type < profile->type_count; type++) {
		fputs(type ? ",\n" : "\n", stream);
		write_type(profile, type, stream);
	}
	fputs("]}\n", stream);
	return true;
}
