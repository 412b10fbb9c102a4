#include "libattach/seccomp/seccomp.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/rights.h"
#include "libattach/process/tasks.h"
#include "libattach/seccomp/trial.h"
#include "libattach/trace/blocked_call.h"
#include "proto/macros.h"

#define STOP_PATIENCE_NS NS_PER_S
#define UNKNOWN_COUNT (-1) // Linux 5.9 began to count filters.
#define STRICT_MODE (-2)

static int64_t filter_count(const char *status)
{
	int64_t mode = status ? file_field_number(status, "Seccomp", 10, 0) : 0;
	if (mode == SECCOMP_MODE_FILTER)
		return file_field_number(status, "Seccomp_filters", 10, UNKNOWN_COUNT);
	return mode == SECCOMP_MODE_STRICT ? STRICT_MODE : 0;
}

static int64_t filter_count_of(const struct latt_process *process, pid_t tid)
{
	AUTO_FREE char *status = task_read_status(process, tid);
	return filter_count(status);
}

void seccomp_check_init(struct seccomp_check *check, const struct loader *loader, bool for_tools,
			bool assume_ok, int64_t *hold_ns)
{
	bool new_glibc = loader_libc_symbol(loader, "pthread_create", NULL);
	*check = (struct seccomp_check){
		.process = loader->process,
		.needs = NEED_LOAD | (new_glibc ? NEED_NEW_GLIBC : NEED_OLD_GLIBC) |
			 (loader_find_rseq(loader, &(uint64_t){ 0 }) ? NEED_RSEQ : 0) |
			 (for_tools ? NEED_AGENT : 0),
		.assume_ok = assume_ok,
	};
	check->hold_ns = hold_ns;
}

void seccomp_check_deinit(struct seccomp_check *check)
{
	free(check->trial);
	check->trial = NULL;
}

static void read_own_status(struct seccomp_check *check)
{
	if (check->own_status_read)
		return;
	AUTO_FREE char *status = task_read_own_status();
	check->own_status_read = true;
	check->own_filter_count = filter_count(status);
	check->can_read_filters =
		status && !check->own_filter_count && rights_have_capability(CAP_SYS_ADMIN);
}

static struct latt_error *judge(const struct seccomp_check *check, unsigned int needs,
				const enum filter_outcome *outcomes)
{
	static const enum filter_outcome worst_allowed[] = { [MUST_WORK] = FILTER_ALLOWS,
							     [MAY_FAIL] = FILTER_FAILS,
							     [MAY_BE_MISSING] = FILTER_HIDES };
	for (size_t i = 0; i < needed_call_count; i++) {
		const struct needed_call *call = &needed_calls[i];
		if (call->when & needs && outcomes[i] > worst_allowed[call->tolerance])
			return error_create(
				LATT_ERROR_UNSAFE,
				"the seccomp filter of process %d forbids %s, which %s; "
				"allow that in its sandbox, or use inspect",
				check->process->pid, call->name,
				needs & NEED_LOAD ? "loading needs" : "tools need on every thread");
	}
	return NULL;
}

static struct latt_error *cannot_judge(const struct seccomp_check *check)
{
	if (check->assume_ok)
		return NULL;
	struct latt_error *error = error_create(
		LATT_ERROR_UNSAFE,
		"process %d has a seccomp filter that we cannot read, and that might kill "
		"it for loading; run as root outside any sandbox, or take the risk with "
		"--assume-seccomp-ok",
		check->process->pid);
	return geteuid() && !check->own_filter_count ? SUGGEST_SUDO(error, check->process->pid)
						     : error;
}

// Raises each outcome to what the filters of a stopped thread do to that call, if it is among
// `needs`. Returns false if they cannot be read.
static bool read_filters(pid_t tid, const struct needed_call *calls, size_t count,
			 unsigned int needs, enum filter_outcome *outcomes)
{
	struct sock_filter program[BPF_MAXINSNS];
	for (long index = 0;; index++) {
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
		if (length < 0)
			return index && errno == ENOENT;
		for (size_t i = 0; i < count; i++) {
			if (!(calls[i].when & needs))
				continue;
			enum filter_outcome outcome =
				filter_evaluate(program, (size_t)length, &calls[i]);
			outcomes[i] = GREATER(outcomes[i], outcome);
		}
	}
}

static struct latt_error *read_and_judge(const struct seccomp_check *check, unsigned int needs,
					 const struct tracee *stopped)
{
	AUTO_FREE enum filter_outcome *outcomes = calloc(needed_call_count, sizeof(*outcomes));
	if (!outcomes)
		return error_no_memory();
	return read_filters(stopped->tid, needed_calls, needed_call_count, needs, outcomes)
		       ? judge(check, needs, outcomes)
		       : cannot_judge(check);
}

// In one container, and with as many filters as we have, it has the container's filters.
static bool has_our_filters(const struct latt_process *process, int64_t count, int64_t own_count)
{
	static const char *const namespaces[][2] = { { "ns/mnt", "/proc/self/ns/mnt" },
						     { "ns/pid", "/proc/self/ns/pid" },
						     { "ns/user", "/proc/self/ns/user" } };
	FOR_EACH (paths, namespaces, ARRAY_SIZE(namespaces))
		if (!file_is_same(process->live_directory, (*paths)[0], AT_FDCWD, (*paths)[1]))
			return false;
	return count > 0 && count == own_count;
}

bool seccomp_lets_resume(const struct latt_process *process, pid_t tid, bool stopped)
{
#define X ANY_ARGUMENT
	static const struct needed_call call = { .number = SYS_restart_syscall,
						 .when = NEED_LOAD,
						 .args = { X, X, X, X, X, X } };
#undef X
	int64_t count = filter_count_of(process, tid);
	if (!count)
		return true;
	enum filter_outcome outcome = FILTER_ALLOWS;
	if (stopped && read_filters(tid, &call, 1, call.when, &outcome))
		return outcome == FILTER_ALLOWS;
	AUTO_FREE char *own_status = task_read_own_status();
	return has_our_filters(process, count, filter_count(own_status));
}

static struct latt_error *try_and_judge(struct seccomp_check *check, unsigned int needs)
{
	if (!check->trial) {
		check->trial = calloc(needed_call_count, sizeof(*check->trial));
		if (!check->trial || !trial_run(check->trial)) {
			seccomp_check_deinit(check);
			return cannot_judge(check);
		}
	}
	return judge(check, needs, check->trial);
}

// Does all that can be done with no stop.
static struct latt_error *check_unstopped(struct seccomp_check *check, unsigned int needs,
					  int64_t count, bool *must_read_ret)
{
	*must_read_ret = false;
	if (!count)
		return NULL;
	if (count == STRICT_MODE)
		return error_create(
			LATT_ERROR_UNSAFE,
			"process %d is in strict seccomp mode, which forbids what loading "
			"needs; use inspect",
			check->process->pid);
	read_own_status(check);
	*must_read_ret = check->can_read_filters;
	if (*must_read_ret)
		return NULL;
	return has_our_filters(check->process, count, check->own_filter_count)
		       ? try_and_judge(check, needs)
		       : cannot_judge(check);
}

struct latt_error *seccomp_check_thread(struct seccomp_check *check, pid_t tid,
					const struct tracee *stopped)
{
	bool must_read;
	TRY(check_unstopped(check, check->needs, filter_count_of(check->process, tid), &must_read));
	return must_read && stopped ? read_and_judge(check, check->needs, stopped) : NULL;
}

struct reading {
	const struct seccomp_check *check;
	unsigned int needs;
	bool done;
};

static struct latt_error *stop_and_read(struct tracee *tracee, void *context)
{
	struct reading *reading = context;
	enum stop stop = tracee_interrupt(tracee, STOP_PATIENCE_NS);
	reading->done = stop == STOP_TRAP || stop == STOP_JOB_CONTROL;
	return reading->done ? read_and_judge(reading->check, reading->needs, tracee) : NULL;
}

// `*done_ret` is false if the thread could not be stopped, or has gone.
static struct latt_error *check_with_own_stop(struct seccomp_check *check, unsigned int needs,
					      pid_t tid, int64_t count, bool *done_ret)
{
	struct reading reading = { check, needs };
	bool must_read;
	TRY(check_unstopped(check, needs, count, &must_read));
	struct latt_error *error =
		must_read ? tracee_run(check->process, tid, stop_and_read, &reading, check->hold_ns)
			  : NULL;
	*done_ret = reading.done || !must_read;
	if (!error || latt_error_code(error) != LATT_ERROR_BUSY || !check->assume_ok)
		return error;
	latt_error_destroy(error); // A debugger has the thread.
	return NULL;
}

struct latt_error *seccomp_check_our_thread(struct seccomp_check *check, pid_t tid)
{
	bool done;
	TRY(check_with_own_stop(check, check->needs, tid, filter_count_of(check->process, tid),
				&done));
	return done || !task_has_memory(check->process, tid) ? NULL : cannot_judge(check);
}

static bool can_stop_at(const struct seccomp_check *check, pid_t tid, enum stop_cost cost)
{
	struct activity activity;
	return activity_read(check->process, tid, &activity) && activity.cost <= cost;
}

struct latt_error *seccomp_check_any_thread(struct seccomp_check *check)
{
	size_t count;
	AUTO_FREE pid_t *tids = tasks_list(check->process, &count);
	FOR_EACH (tid, tids, count)
		if (!filter_count_of(check->process, *tid) && task_has_memory(check->process, *tid))
			return NULL;
	read_own_status(check);
	struct latt_error *refusal = NULL;
	int64_t refused = 0;
	for (enum stop_cost cost = COST_NONE; cost < COST_HARM; cost++) {
		FOR_EACH (tid, tids, count) {
			int64_t filters = filter_count_of(check->process, *tid);
			if (!filters || filters == refused ||
			    (check->can_read_filters && !can_stop_at(check, *tid, cost)))
				continue;
			bool done = false;
			struct latt_error *error =
				check_with_own_stop(check, check->needs, *tid, filters, &done);
			if (!error && !done)
				continue;
			latt_error_destroy(refusal);
			if (!error)
				return NULL;
			refusal = error;
			refused = filters;
		}
	}
	return refusal ? refusal : cannot_judge(check);
}

// Threads with equally many filters are taken to have the same ones, so one of each kind is judged:
// the one that a stop costs least.
struct latt_error *seccomp_check_hooks(struct seccomp_check *check)
{
	size_t count;
	AUTO_FREE pid_t *tids = tasks_list(check->process, &count);
	AUTO_FREE int64_t *unjudged = calloc(count + 1, sizeof(*unjudged));
	if (!unjudged)
		return error_no_memory();
	for (size_t i = 0; i < count; i++)
		unjudged[i] = filter_count_of(check->process, tids[i]);
	read_own_status(check);
	for (enum stop_cost cost = COST_NONE; cost < COST_HARM; cost++) {
		for (size_t i = 0; i < count; i++) {
			int64_t filters = unjudged[i];
			bool done = false;
			if (filters &&
			    (!check->can_read_filters || can_stop_at(check, tids[i], cost)))
				TRY(check_with_own_stop(check, NEED_HOOKS, tids[i], filters,
							&done));
			for (size_t other = 0; done && other < count; other++)
				unjudged[other] = unjudged[other] == filters ? 0 : unjudged[other];
		}
	}
	for (size_t i = 0; i < count; i++)
		if (unjudged[i] && task_has_memory(check->process, tids[i]))
			return cannot_judge(check);
	return NULL;
}
