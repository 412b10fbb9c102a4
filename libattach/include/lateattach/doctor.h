/** @file
 * What works on a process, what does not, and the remedy.
 */
#ifndef LATEATTACH_DOCTOR_H
#define LATEATTACH_DOCTOR_H

#include <lateattach/process.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/** A `status` is "ok", "limited" or "failed". */
struct latt_check {
	const char *name, *status;
	const char *detail;  /**< For a refusal, the message with which the other calls give it. */
	const char *command; /**< For a shell: what would fix it. NULL if no one command would. */
};

struct latt_verdict {
	const char *verb, *status;
	size_t cause_count;
	const struct latt_check *const *causes;
};

struct latt_diagnosis {
	size_t check_count;
	const struct latt_check *const *checks;
	size_t verdict_count;
	const struct latt_verdict *const *verdicts;
};

enum {
	/**
	 * The process stands for any of the caller's, so what is peculiar to it is left out, and
	 * Yama is judged as for a process that the caller did not start.
	 */
	LATT_DOCTOR_TYPICAL = 1 << 16,
};

/**
 * Makes the checks of the other calls, and stops short of their work. It takes an id, since being
 * unable to open the process is a finding too. It loads nothing, but traces and probes the process
 * for a moment, and stops a thread if its seccomp filter has to be read.
 */
struct latt_error *latt_doctor(pid_t pid, const struct latt_opts *opts,
			       struct latt_diagnosis **ret);
/** Frees it and all that it points to. Accepts NULL. */
void latt_diagnosis_destroy(struct latt_diagnosis *diagnosis);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
