// Folded stacks: on each line the frames from the root, with semicolons between, and a number.
#include <string.h>

#include "libattach/base/scope.h"
#include "profile/filter.h"
#include "profile/formats.h"
#include "proto/macros.h"
#include "proto/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SAMPLES "samples" // What the format's number is taken to be.
#define MAX_DIGITS 18

// The format has no quoting.
static char *name_for_line(const char *function)
{
	char *name = text_escape(*function ? function : "?", true);
	for (char *at = name; at && (at = strchr(at, ';'));)
		*at = ':';
	return name;
}

bool profile_write_folded(const struct profile *whole, FILE *stream)
{
	AUTO_PROFILE struct profile *profile = profile_by_function(whole, false);
	if (!profile)
		return false;
	size_t type = profile_find_type(profile, SAMPLES);
	if (profile->is_chosen || type == profile->type_count)
		type = profile->shown;
	FOR_EACH_SAMPLE (sample, profile) {
		for (size_t i = sample.values[type] ? sample.depth : 0; i--;) {
			AUTO_FREE char *name =
				name_for_line(profile_function(profile, sample.frames[i]));
			if (!name)
				return false;
			fputs(name, stream);
			fputc(i ? ';' : ' ', stream);
		}
		if (sample.values[type])
			fprintf(stream, "%ld\n", sample.values[type]);
	}
	return true;
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static const char *without_blanks(const char *start, const char *end)
{
	while (end > start && is_blank(end[-1]))
		end--;
	return end;
}

// Some tools write fractions, which are rounded.
static bool parse_count(const char *at, const char *end, int64_t *ret)
{
	bool negative = *at == '-';
	const char *digits = at + negative;
	int64_t count = 0;
	for (at = digits; at < end && *at >= '0' && *at <= '9' && at - digits < MAX_DIGITS; at++)
		count = count * 10 + (*at - '0');
	if (at == digits || (at < end && *at++ != '.'))
		return false;
	count += at < end && *at >= '5';
	*ret = negative ? -count : count;
	while (at < end && *at >= '0' && *at <= '9')
		at++;
	return at == end;
}

// Returns what is wrong, or NULL.
static const char *read_line(struct profile *profile, const char *start, const char *end,
			     uint32_t *frames)
{
	while (start < end && is_blank(*start))
		start++;
	end = without_blanks(start, end);
	if (start == end)
		return NULL;
	if (memchr(start, '\0', (size_t)(end - start)))
		return "it has a NUL byte, so it is neither folded stacks nor pprof";
	const char *number = end;
	while (number > start && !is_blank(number[-1]))
		number--;
	int64_t count;
	if (!parse_count(number, end, &count))
		return *start == '#' ? NULL : "it is not a folded stack, such as 'main;work 12'";
	size_t depth = 0;
	for (end = without_blanks(start, number); end > start && depth <= PROFILE_MAX_DEPTH;) {
		const char *mark = memrchr(start, ';', (size_t)(end - start));
		const char *name = mark ? mark + 1 : start;
		uint32_t text = profile_add_bytes(profile, name, (size_t)(end - name));
		if (text)
			frames[depth++] =
				profile_add_frame(profile, (struct profile_frame){ text });
		end = mark ?: start;
	}
	profile_add(profile, &(struct profile_sample){ depth, frames, .values = &count });
	return profile->fault;
}

bool profile_read_folded(struct profile *profile, const char *data, size_t size,
			 struct profile_complaint *complaint)
{
	AUTO_FREE uint32_t *frames = calloc(PROFILE_MAX_DEPTH + 1, sizeof(*frames));
	if (!frames)
		return profile_complain(complaint, "out of memory");
	profile_add_type(profile, SAMPLES, "count");
	const char *end = data + size;
	for (size_t line = 1; data < end; line++) {
		// Files that were joined have one in the middle.
		size_t mark = strlen(BYTE_ORDER_MARK);
		if ((size_t)(end - data) >= mark && memcmp(data, BYTE_ORDER_MARK, mark) == 0)
			data += mark;
		const char *stop = data;
		while (stop < end && *stop != '\n' && *stop != '\r')
			stop++;
		const char *fault = read_line(profile, data, stop, frames);
		if (fault)
			return profile_complain(complaint, "line %zu: %s", line, fault);
		data = stop + (stop < end) + (end - stop >= 2 && memcmp(stop, "\r\n", 2) == 0);
	}
	return profile->stacks.count || profile_complain(complaint, "line 1: it has no stacks");
}
