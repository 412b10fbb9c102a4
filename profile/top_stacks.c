#include "profile/top_stacks.h"

#include "libattach/base/scope.h"
#include "profile/filter.h"
#include "proto/macros.h"

struct ranked {
	int64_t value;
	uint32_t stack;
};

static int compare_ranked(const void *a, const void *b)
{
	const struct ranked *left = a, *right = b;
	return COMPARE(right->value, left->value) ?: COMPARE(left->stack, right->stack);
}

static struct json_object *text_or_null(const struct profile *profile, uint32_t text)
{
	return text ? json_text(profile_text(profile, text)) : NULL;
}

static void fill(struct json_object *object, const struct profile *profile, struct ranked ranked)
{
	struct profile_sample sample = profile_sample(profile, ranked.stack);
	json_add(object, "total", json_object_new_int64(ranked.value));
	struct json_object *frames = json_add(object, "frames", json_object_new_array());
	FOR_EACH (number, sample.frames, sample.depth) {
		const struct profile_frame *frame = profile_frame(profile, *number);
		struct json_object *each = json_append_object(frames);
		json_add(each, "function", text_or_null(profile, frame->function));
		json_add(each, "library", text_or_null(profile, frame->library));
		json_add(each, "file", text_or_null(profile, frame->file));
		json_add(each, "line", frame->line ? json_int(frame->line) : NULL);
	}
}

bool top_stacks_add(const struct profile *whole, size_t max_stacks, struct json_object *view)
{
	AUTO_PROFILE struct profile *profile = profile_by_line(whole);
	AUTO_FREE struct ranked *ranks =
		profile ? calloc(profile->stacks.count + 1, sizeof(*ranks)) : NULL;
	if (!ranks)
		return false;
	size_t count = 0;
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		int64_t value = profile_sample(profile, stack).values[profile->shown];
		if (value)
			ranks[count++] = (struct ranked){ value, stack };
	}
	qsort(ranks, count, sizeof(*ranks), compare_ranked);
	struct json_object *stacks = json_add(view, "stacks", json_object_new_array());
	FOR_EACH (ranked, ranks, max_stacks ? LESSER(count, max_stacks) : count)
		fill(json_append_object(stacks), profile, *ranked);
	json_add(view, "stack_count", json_int((int64_t)count));
	return true;
}
