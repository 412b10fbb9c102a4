// latt_doctor(): the checks in their order, and what follows from them for each verb.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "libattach/base/opts.h"
#include "libattach/doctor/examination.h"
#include "libattach/process/rights.h"
#include "proto/macros.h"

// In the order of their bits.
static const char *const verbs[] = { "inspect", "stacks", "watch",   "attach",
				     "load",	"print",  "profile", "run" };

struct diagnosis {
	struct latt_diagnosis visible; // First, so that we can find the rest.
	struct pool pool;
	struct finding findings[MAX_CHECKS];
	const struct latt_check *checks[MAX_CHECKS], *causes[ARRAY_SIZE(verbs)][MAX_CHECKS];
	struct latt_verdict verdicts[ARRAY_SIZE(verbs)];
	const struct latt_verdict *verdict_list[ARRAY_SIZE(verbs)];
};

static void add(struct examination *examination, struct latt_check check, struct effect effect)
{
	check.detail = pool_copy_text(examination->pool, check.detail);
	check.command = pool_copy_text(examination->pool, check.command);
	if (examination->count < MAX_CHECKS)
		examination->findings[examination->count++] = (struct finding){ check, effect };
}

void examination_pass(struct examination *examination, const char *name, const char *format, ...)
{
	char detail[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	add(examination, (struct latt_check){ name, "ok", detail }, (struct effect){ 0 });
}

bool examination_fail(struct examination *examination, const char *name, struct latt_error *error,
		      struct effect effect)
{
	if (!error)
		return false;
	add(examination,
	    (struct latt_check){ name, effect.breaks ? "failed" : "limited",
				 latt_error_message(error), error_command(error) },
	    effect);
	latt_error_destroy(error);
	return true;
}

static struct latt_error *examine(struct examination *examination, pid_t pid)
{
	struct latt_error *error = latt_process_open(pid, &examination->process);
	if (error && latt_error_code(error) == LATT_ERROR_NO_PROCESS)
		return error;
	if (examination_fail(examination, "access", error, (struct effect){ ALL_VERBS }))
		return NULL;
	if (!examination_fail(examination, "access",
			      examination->typical ? rights_check_yama() : NULL,
			      (struct effect){ .limits = ALL_VERBS & ~VERB_RUN }))
		examination_pass(examination, "access", "we may read %s",
				 examination->typical ? "a process of yours" : "its memory");
	examine_entering(examination);
	examine_kernel(examination);
	if (!examination->typical)
		examine_debug_information(examination);
	visit_deinit(&examination->visit);
	// What failed then only followed from that.
	return process_check_image(examination->process);
}

// For a verb that fails, what would merely weaken it is beside the point.
static void judge(struct diagnosis *diagnosis, size_t index)
{
	size_t count = diagnosis->visible.check_count;
	unsigned int bit = 1U << index, broken = 0;
	FOR_EACH (finding, diagnosis->findings, count)
		broken |= finding->effect.breaks & bit;
	struct latt_verdict *verdict = &diagnosis->verdicts[index];
	*verdict = (struct latt_verdict){ verbs[index], "ok", 0, diagnosis->causes[index] };
	FOR_EACH (finding, diagnosis->findings, count) {
		if (!((broken ? finding->effect.breaks : finding->effect.limits) & bit))
			continue;
		verdict->status = broken ? "failed" : "limited";
		diagnosis->causes[index][verdict->cause_count++] = &finding->check;
	}
	diagnosis->verdict_list[index] = verdict;
}

struct latt_error *latt_doctor(pid_t pid, const struct latt_opts *opts, struct latt_diagnosis **ret)
{
	struct examination examination = { 0 };
	TRY(opts_read(opts, LATT_DOCTOR_TYPICAL, &examination.opts));
	struct diagnosis *diagnosis = calloc(1, sizeof(*diagnosis));
	if (!diagnosis)
		return error_no_memory();
	examination.pool = &diagnosis->pool;
	examination.findings = diagnosis->findings;
	examination.typical = examination.opts.flags & LATT_DOCTOR_TYPICAL;
	struct latt_error *error = examine(&examination, pid);
	latt_process_close(examination.process);
	if (error || diagnosis->pool.failed) {
		latt_diagnosis_destroy(&diagnosis->visible);
		return error ? error : error_no_memory();
	}
	size_t verb_count = ARRAY_SIZE(verbs) - !examination.typical;
	diagnosis->visible = (struct latt_diagnosis){ examination.count, diagnosis->checks,
						      verb_count, diagnosis->verdict_list };
	for (size_t i = 0; i < examination.count; i++)
		diagnosis->checks[i] = &diagnosis->findings[i].check;
	for (size_t i = 0; i < verb_count; i++)
		judge(diagnosis, i);
	*ret = &diagnosis->visible;
	return NULL;
}

void latt_diagnosis_destroy(struct latt_diagnosis *diagnosis)
{
	if (!diagnosis)
		return;
	pool_deinit(&((struct diagnosis *)diagnosis)->pool);
	free(diagnosis);
}
