#include "libattach/stacks/survey.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"

#define MAX_STACK_GAPS 32

const char *survey_text(struct survey *survey, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	survey->pool->failed |= length < 0;
	AUTO_FREE char *owned = length < 0 ? NULL : text;
	return pool_copy_text(survey->pool, owned);
}

void survey_note_gap(struct survey *survey, const char *part, const char *reason)
{
	struct latt_stacks *result = survey->result;
	if (!result->incomplete)
		result->incomplete =
			POOL_ARRAY(survey->pool, const struct latt_gap *, MAX_STACK_GAPS);
	if (!reason || !result->incomplete || result->incomplete_count == MAX_STACK_GAPS)
		return;
	FOR_EACH (gap, result->incomplete, result->incomplete_count)
		if (strcmp((*gap)->reason, reason) == 0)
			return;
	const struct latt_gap *gap =
		pool_copy(survey->pool, &(struct latt_gap){ part, reason }, sizeof(*gap));
	if (gap)
		((const struct latt_gap **)result->incomplete)[result->incomplete_count++] = gap;
}

static struct latt_error *add_thread(struct survey *survey, pid_t tid)
{
	struct capture *capture = ARRAY_APPEND(survey->captures, survey->count);
	if (capture)
		capture->tid = tid;
	return capture ? NULL : error_no_memory();
}

// The kernel lists threads oldest first. So those that we know come in our order, and then the new.
struct latt_error *survey_list_threads(struct survey *survey)
{
	if (survey->opts.tid)
		return survey->count ? NULL : add_thread(survey, (pid_t)survey->opts.tid);
	size_t count, known = survey->count, at = 0;
	AUTO_FREE pid_t *tids = tasks_list(survey->process, &count);
	FOR_EACH (tid, tids, count) {
		size_t found = at;
		while (found < known && survey->captures[found].tid != *tid)
			found++;
		if (found < known)
			at = found + 1;
		else
			TRY(add_thread(survey, *tid));
	}
	return NULL;
}

void capture_keep(struct survey *survey, struct capture *capture, enum progress progress)
{
	const struct unwinder *unwinder = &survey->unwinder;
	size_t size = unwinder->count * sizeof(struct frame);
	struct frame *frames = realloc(capture->frames, size + 1);
	if (!frames) {
		survey->pool->failed = true;
		return;
	}
	capture->frames = memcpy(frames, unwinder->frames, size);
	capture->count = unwinder->count;
	capture->end = unwinder->end;
	capture->culprit = unwinder->culprit;
	capture->first_guess = unwinder->first_guess;
	capture->progress = progress;
	// Its state was read a moment earlier.
	if (capture->activity.blocked && capture->stat.state == 'R')
		capture->stat.state = 'S';
}

void capture_read_futex(const struct survey *survey, struct capture *capture)
{
	memset(capture->futex, 0, sizeof(capture->futex));
	if (capture_waits_on_futex(capture))
		process_read_some(survey->process, capture->activity.call.args[0], capture->futex,
				  sizeof(capture->futex));
}

void capture_from_registers(struct survey *survey, struct capture *capture,
			    const struct registers *registers, const void *copy, size_t size)
{
	struct unwind_start start = unwind_start_from_registers(registers);
	start.copy = copy;
	start.copy_address = arch_sp(registers);
	start.copy_size = size;
	unwind(&survey->unwinder, &start);
	capture->run_mark = 0;
	capture_keep(survey, capture,
		     survey->unwinder.end == UNWIND_NEEDS_MEMORY ? CAPTURE_MOVING : CAPTURE_DONE);
	if (!capture->activity.blocked && strchr("SD", capture->stat.state))
		capture->stat.state = 'R';
}
