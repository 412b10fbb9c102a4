#include "profile/question.h"

#include "proto/macros.h"

static bool compile(struct question *question, const char *text, const regex_t **ret,
		    struct profile_complaint *complaint)
{
	if (!text)
		return true;
	regex_t *pattern = &question->patterns[question->count];
	int error = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
	if (!error) {
		question->count++;
		*ret = pattern;
		return true;
	}
	char reason[96];
	regerror(error, pattern, reason, sizeof(reason));
	return profile_complain(complaint,
				"'%.64s' is no regular expression: %s; put \\ before a sign that "
				"stands for itself",
				text, reason);
}

bool question_init(struct question *question, struct json_object *request,
		   enum profile_view_kind kind, const char *chosen,
		   struct profile_complaint *complaint)
{
	*question = (struct question){ .view.kind = kind };
	struct profile_filter *filter = &question->filter;
	return compile(question, json_member_text(request, "focus"), &filter->focus, complaint) &&
	       compile(question, json_member_text(request, "drop"), &filter->drop, complaint) &&
	       compile(question, json_member_text(request, "collapse"), &filter->collapse,
		       complaint) &&
	       compile(question, chosen, &question->view.chosen, complaint);
}

void question_deinit(struct question *question)
{
	FOR_EACH (pattern, question->patterns, question->count)
		regfree(pattern);
	question->count = 0;
}
