// What is asked of a profile, by `report` and by the socket's methods alike.
#pragma once

#include "profile/filter.h"
#include "profile/formats.h"
#include "profile/view.h"

#define QUESTION_PATTERNS 4

struct question {
	struct profile_filter filter;
	struct profile_view view;
	size_t count;
	regex_t patterns[QUESTION_PATTERNS];
};

// From a request's "focus", "drop" and "collapse", and `chosen`, which may be NULL: all extended
// regular expressions. It must be deinitialised even if this fails.
bool question_init(struct question *question, struct json_object *request,
		   enum profile_view_kind kind, const char *chosen,
		   struct profile_complaint *complaint);
void question_deinit(struct question *question);
