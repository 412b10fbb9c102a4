// One HTML page that needs nothing else: the parts in page/, and the profile as JSON.
#include "profile/filter.h"
#include "profile/formats.h"
#include "profile/quote.h"
#include "proto/macros.h"

extern const char page_markup[], page_style[], page_script[];

// page.js describes this as `Profile`.
static void write_data(const struct profile *profile, FILE *stream)
{
	fprintf(stream, "{\"shown\":%zu,\"lost\":%ld,\"durationNs\":%ld,\"types\":[",
		profile->shown, profile->lost, profile->duration_ns);
	FOR_EACH (type, profile->types, profile->type_count) {
		fputs(type == profile->types ? "[" : ",[", stream);
		quote_text(stream, profile_text(profile, type->name));
		fputc(',', stream);
		quote_text(stream, profile_text(profile, type->unit));
		fputc(']', stream);
	}
	fputs("],\"notes\":[", stream);
	for (uint32_t note = 0; note < profile->notes.count; note++) {
		fputs(note ? "," : "", stream);
		quote_text(stream, intern_data(&profile->notes, note));
	}
	fputs("],\"frames\":[", stream);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		fputs(frame ? ",\n[" : "[", stream);
		quote_text(stream, profile_function(profile, frame));
		fputc(',', stream);
		quote_text(stream, profile_text(profile, profile_frame(profile, frame)->library));
		fputc(']', stream);
	}
	fputs("],\"stacks\":[", stream);
	FOR_EACH_SAMPLE (sample, profile) {
		fprintf(stream, "%s[%s,", sample_index ? ",\n" : "",
			profile_sample_is_base(profile, &sample) ? "true" : "false");
		for (size_t i = 0; i < profile->type_count; i++)
			fprintf(stream, "%c%ld", i ? ',' : '[', sample.values[i]);
		fputs("],", stream);
		for (size_t i = 0; i < sample.depth; i++)
			fprintf(stream, "%c%u", i ? ',' : '[', sample.frames[i]);
		fputs("]]", stream);
	}
	fputs("]}", stream);
}

bool profile_write_page(const struct profile *whole, FILE *stream)
{
	AUTO_PROFILE struct profile *profile =
		profile_by_function(whole, !profile_is_difference(whole));
	if (!profile)
		return false;
	fprintf(stream, "%s<style>\n%s</style>\n<script id=\"profile\" type=\"application/json\">",
		page_markup, page_style);
	write_data(profile, stream);
	fprintf(stream, "</script>\n<script>\n%s</script>\n", page_script);
	return true;
}
