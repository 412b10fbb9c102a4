// Why a stack is not whole, in words.
#include "libattach/stacks/survey.h"

static const char *why_not_stopped(const struct survey *survey, const struct capture *capture)
{
	if (survey->opts.flags & LATT_STACKS_NO_STOP)
		return "--no-stop forbids a stop";
	if (capture->stat.state == 'D')
		return "in uninterruptible sleep it cannot stop";
	if (capture->unstoppable)
		return capture->obstacle;
	enum stop_cost cost = capture_stop_cost(survey, capture);
	if (cost == COST_STRETCHED)
		return "a stop could restart its timeout (--consistent accepts that)";
	return cost == COST_HARM ? "a stop could cut its system call short"
				 : "it did not stop in time";
}

static const char *describe_unreached(struct survey *survey, const struct capture *capture)
{
	const char *stop = why_not_stopped(survey, capture);
	if (capture->progress == CAPTURE_PARTIAL)
		return survey_text(survey, "the rest needs its registers, but %s%s%s", stop,
				   survey->why_no_iterator ? ", and " : "",
				   survey->why_no_iterator ? survey->why_no_iterator : "");
	const char *sample = survey->perf_is_forbidden ? "perf events are forbidden to us"
			     : capture->samples	       ? "a sample holds too little of its stack"
						       : "no sample of it came";
	return survey_text(survey, "it kept running, %s, and %s", sample, stop);
}

static const char *describe_no_rules(struct survey *survey, uint64_t pc, const char *outcome)
{
	if (pc < CPU_PAGE_SIZE)
		return survey_text(survey, "it went through a null pointer, %s", outcome);
	return survey_text(survey, "the code at %#lx has no valid unwind information, %s", pc,
			   outcome);
}

static const char *describe_end(struct survey *survey, const struct capture *capture)
{
	const struct frame *last = &capture->frames[capture->count - 1];
	switch (capture->end) {
	case UNWIND_NO_RULES:
		return describe_no_rules(survey, last->pc, "and no frame pointer leads on");
	case UNWIND_UNREADABLE:
		return survey_text(survey,
				   "the stack or its unwind information is damaged: they lead to "
				   "%#lx, which is unreadable",
				   capture->culprit);
	case UNWIND_NO_CODE:
		if (!capture->culprit)
			return "the next return address is 0: the stack is damaged, or ends here";
		return survey_text(
			survey,
			"the next return address is %#lx, where there is no code: the "
			"stack is damaged, or a runtime such as Go's has switched stacks",
			capture->culprit);
	case UNWIND_LOOP:
		return "the stack or its unwind information is damaged: the last frame is its own "
		       "caller";
	case UNWIND_TOO_DEEP:
		return survey_text(survey, "it is deeper than the limit of %d frames",
				   UNWIND_MAX_FRAMES);
	default:
		return survey_text(survey, "the unwind information for %#lx is invalid", last->pc);
	}
}

const char *describe_shortfall(struct survey *survey, const struct capture *capture)
{
	if (capture->progress != CAPTURE_DONE)
		return describe_unreached(survey, capture);
	if (!capture->count)
		return capture->obstacle ? capture->obstacle : "its registers lead nowhere";
	if (capture->first_guess)
		return describe_no_rules(
			survey, capture->frames[capture->first_guess - 1].pc,
			capture->end == UNWIND_WHOLE
				? "so its caller is a guess, which can skip frames"
				: "so its callers are guesses, as far as those led");
	return capture->end == UNWIND_WHOLE ? NULL : describe_end(survey, capture);
}
