#include "profile/merge.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

static uint32_t copy_text(struct profile *into, const struct profile *from, uint32_t text)
{
	return profile_add_text(into, profile_text(from, text));
}

uint32_t profile_copy_frame(struct profile *into, const struct profile *from, uint32_t frame)
{
	struct profile_frame copy = *profile_frame(from, frame);
	copy.function = copy_text(into, from, copy.function);
	copy.library = copy_text(into, from, copy.library);
	copy.file = copy_text(into, from, copy.file);
	return profile_add_frame(into, copy);
}

void profile_copy_labels(struct profile *into, const struct profile *from,
			 const struct profile_sample *sample, struct profile_label *ret)
{
	FOR_EACH (label, sample->labels, sample->label_count)
		*ret++ = profile_make_label(into, profile_text(from, label->key),
					    profile_text(from, label->value));
}

// The type of `from` that is the same as that of `into`, or SIZE_MAX.
static size_t counterpart(const struct profile *into, size_t type, const struct profile *from)
{
	size_t found = profile_find_type(from, profile_text(into, into->types[type].name));
	return found < from->type_count && strcmp(profile_text(from, from->types[found].unit),
						  profile_text(into, into->types[type].unit)) == 0
		       ? found
		       : SIZE_MAX;
}

static bool agree_on_types(struct profile *into, const struct profile *from, size_t *sources)
{
	if (!into->type_count) {
		FOR_EACH (type, from->types, from->type_count)
			profile_add_type(into, profile_text(from, type->name),
					 profile_text(from, type->unit));
		into->shown = from->shown;
		into->period = from->period;
		for (size_t type = 0; type < into->type_count; type++)
			sources[type] = type;
		return true;
	}
	size_t shared = 0;
	for (size_t type = 0; type < into->type_count; type++)
		shared += counterpart(into, type, from) != SIZE_MAX;
	for (size_t type = 0; shared && type < into->type_count;) {
		sources[type] = counterpart(into, type, from);
		if (sources[type] == SIZE_MAX)
			profile_remove_type(into, type);
		else
			type++;
	}
	if (shared && into->period != from->period)
		into->period = 0;
	return shared;
}

static void add_samples(struct profile *into, const struct profile *from, const size_t *sources,
			int sign, const struct profile_label *more, size_t count)
{
	AUTO_FREE uint32_t *copies = calloc(from->frames.count, sizeof(*copies));
	AUTO_FREE uint32_t *frames = calloc(PROFILE_MAX_DEPTH, sizeof(*frames));
	if (!copies || !frames || from->fault) {
		into->fault = from->fault ?: "out of memory";
		return;
	}
	for (uint32_t frame = 0; frame < from->frames.count; frame++)
		copies[frame] = profile_copy_frame(into, from, frame);
	struct profile_label labels[2 * PROFILE_MAX_LABELS] = { 0 };
	count = LESSER(count, PROFILE_MAX_LABELS);
	for (size_t i = 0; i < count; i++)
		labels[i] = more[i];
	FOR_EACH_SAMPLE (sample, from) {
		int64_t values[PROFILE_MAX_TYPES];
		for (size_t type = 0; type < into->type_count; type++)
			values[type] = sample.values[sources[type]] * sign;
		for (size_t i = 0; i < sample.depth; i++)
			frames[i] = copies[sample.frames[i]];
		profile_copy_labels(into, from, &sample, labels + count);
		profile_add(into,
			    &(struct profile_sample){ sample.depth, frames,
						      sample.label_count + count, labels, values });
	}
}

static void span_both(struct profile *into, const struct profile *from)
{
	if (!into->time_ns || !from->time_ns) {
		into->time_ns = into->time_ns ?: from->time_ns;
		into->duration_ns = GREATER(into->duration_ns, from->duration_ns);
		return;
	}
	int64_t end_ns =
		GREATER(into->time_ns + into->duration_ns, from->time_ns + from->duration_ns);
	into->time_ns = LESSER(into->time_ns, from->time_ns);
	into->duration_ns = end_ns - into->time_ns;
}

bool profile_merge(struct profile *into, const struct profile *from)
{
	return profile_merge_with_labels(into, from, NULL, 0);
}

bool profile_merge_with_labels(struct profile *into, const struct profile *from,
			       const struct profile_label *labels, size_t count)
{
	size_t sources[PROFILE_MAX_TYPES] = { 0 };
	if (!agree_on_types(into, from, sources))
		return false;
	add_samples(into, from, sources, 1, labels, count);
	span_both(into, from);
	profile_add_lost(into, from->lost);
	for (uint32_t note = 0; note < from->notes.count; note++)
		profile_add_note(into, intern_data(&from->notes, note));
	return true;
}

bool profile_merge_base(struct profile *into, const struct profile *base)
{
	size_t sources[PROFILE_MAX_TYPES] = { 0 };
	if (!agree_on_types(into, base, sources))
		return false;
	struct profile_label label = profile_make_label(into, PROFILE_BASE_LABEL, "true");
	add_samples(into, base, sources, -1, &label, 1);
	return true;
}
