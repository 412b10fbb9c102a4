#include "profile/filter.h"

#include "libattach/base/scope.h"
#include "profile/merge.h"
#include "proto/macros.h"

enum detail {
	DETAIL_NAMES,
	DETAIL_LIBRARIES,
	DETAIL_LINES,
	DETAIL_ALL,
};

// What becomes of a frame.
struct verdict {
	uint32_t copy;
	bool is_known, in_focus, collapses, dropped;
};

static bool matches(const regex_t *pattern, const char *name)
{
	return pattern && regexec(pattern, name, 0, NULL, 0) == 0;
}

static struct verdict judge(struct profile *into, const struct profile *from, uint32_t frame,
			    const struct profile_filter *filter, enum detail detail)
{
	const char *name = profile_function(from, frame);
	struct profile_frame plain = { profile_add_text(into, name) };
	if (detail == DETAIL_LIBRARIES)
		plain.library = profile_add_text(
			into, profile_text(from, profile_frame(from, frame)->library));
	return (struct verdict){
		.copy = detail >= DETAIL_LINES ? profile_copy_frame(into, from, frame)
					       : profile_add_frame(into, plain),
		.is_known = true,
		.in_focus = !filter->focus || matches(filter->focus, name),
		.collapses = matches(filter->collapse, name),
		.dropped = matches(filter->drop, name),
	};
}

// Returns false if the stack is out of focus.
static bool filter_stack(const struct profile_sample *sample, const struct verdict *verdicts,
			 uint32_t *frames, size_t *depth_ret)
{
	bool in_focus = false;
	*depth_ret = 0;
	FOR_EACH (frame, sample->frames, sample->depth) {
		const struct verdict *verdict = &verdicts[*frame];
		in_focus |= verdict->in_focus;
		if (verdict->collapses)
			*depth_ret = 0;
		if (!verdict->dropped)
			frames[(*depth_ret)++] = verdict->copy;
	}
	return in_focus;
}

static struct profile *copy(const struct profile *from, const struct profile_filter *filter,
			    enum detail detail)
{
	AUTO_FREE struct verdict *verdicts = calloc(from->frames.count, sizeof(*verdicts));
	AUTO_FREE uint32_t *frames = calloc(PROFILE_MAX_DEPTH, sizeof(*frames));
	struct profile *into = verdicts && frames ? profile_create_like(from) : NULL;
	if (!into)
		return NULL;
	into->lost = from->lost;
	FOR_EACH_SAMPLE (sample, from) {
		FOR_EACH (frame, sample.frames, sample.depth)
			if (!verdicts[*frame].is_known)
				verdicts[*frame] = judge(into, from, *frame, filter, detail);
		struct profile_label labels[PROFILE_MAX_LABELS];
		struct profile_sample kept = { 0, frames, 0, labels, sample.values };
		if (!filter_stack(&sample, verdicts, frames, &kept.depth) && filter->focus)
			continue;
		// Every view needs something to charge it to.
		if (!kept.depth)
			frames[kept.depth++] = profile_add_named_frame(into, "[no frames]");
		if (detail == DETAIL_ALL) {
			profile_copy_labels(into, from, &sample, labels);
			kept.label_count = sample.label_count;
		} else if (profile_sample_is_base(from, &sample)) {
			labels[kept.label_count++] =
				profile_make_label(into, PROFILE_BASE_LABEL, "true");
		}
		profile_add(into, &kept);
	}
	if (!into->fault && !from->fault)
		return into;
	profile_destroy(into);
	return NULL;
}

struct profile *profile_filter(const struct profile *profile, const struct profile_filter *filter)
{
	return copy(profile, filter, DETAIL_ALL);
}

struct profile *profile_by_line(const struct profile *profile)
{
	return copy(profile, &(struct profile_filter){ 0 }, DETAIL_LINES);
}

struct profile *profile_by_function(const struct profile *profile, bool libraries)
{
	return copy(profile, &(struct profile_filter){ 0 },
		    libraries ? DETAIL_LIBRARIES : DETAIL_NAMES);
}
