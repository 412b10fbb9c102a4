#include "libattach/follow/errand.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>

#include "libattach/attachment/attach.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "libattach/core/hold.h"
#include "libattach/launch/exec_catch.h"
#include "libattach/launch/gate.h"
#include "libattach/launch/privilege.h"
#include "libattach/process/tasks.h"
#include "libattach/trace/blocked_call.h"

static void wake(struct errand *errand)
{
	syscall(SYS_futex, &errand->notice->word, FUTEX_WAKE, INT_MAX);
}

static void free_notice(struct errand *errand)
{
	if (!errand->notice)
		return;
	errand->notice->word = notice_with_state(errand->word, NOTICE_FREE);
	wake(errand);
	errand->notice = NULL;
}

static void let_exec_go(void *context)
{
	struct errand *errand = context;
	uint32_t taken = notice_with_state(errand->word, NOTICE_TAKEN);
	atomic_compare_exchange_strong(&errand->notice->word, &taken,
				       notice_with_state(taken, NOTICE_GO));
	wake(errand);
}

static bool exec_is_off(void *context)
{
	const struct errand *errand = context;
	return errand->notice->word != notice_with_state(errand->word, NOTICE_GO) ||
	       errand->mission->cancelled;
}

// A child whose parent has exited can be found only if it numbers itself as we do.
static pid_t find_poster(const struct errand *errand)
{
	struct latt_process *origin = NULL;
	latt_error_destroy(latt_process_open(errand->origin, &origin));
	pid_t inner = errand->copy.pid, pid = 0;
	if (origin && errand->copy.kind == NOTICE_EXEC && inner == origin->inner_pid)
		pid = origin->pid;
	else if (origin)
		pid = task_outer_child(origin, inner);
	latt_process_close(origin);
	return pid || errand->origin_is_nested ? pid : inner;
}

// The notice is the target's word. Only a thread that shows our token is one of its family.
static struct latt_error *open_poster(struct errand *errand, pid_t *tid_ret)
{
	pid_t pid = find_poster(errand);
	if (pid <= 0)
		return error_create(LATT_ERROR_NOT_FOUND,
				    "its parent has left it in another PID namespace");
	errand->pid = pid;
	TRY(latt_process_open(pid, &errand->process));
	const struct latt_process *process = errand->process;
	*tid_ret = process->nested ? task_outer_tid(process, errand->copy.tid) : errand->copy.tid;
	struct backoff backoff = backoff_start(errand->mission->opts.timeout_ms * NS_PER_MS);
	struct activity activity;
	while (activity_read(process, *tid_ret, &activity)) {
		if (activity.blocked && is_hold(activity.call.number, activity.call.args) &&
		    activity.call.args[HOLD_TOKEN_ARGUMENT] == errand->token)
			return NULL;
		if (errand->mission->cancelled || !backoff_pause(&backoff))
			return error_create(LATT_ERROR_TIMEOUT,
					    "it did not wait for us; raise --timeout");
	}
	return process_gone_error(process);
}

static struct latt_error *start_tools(struct errand *errand)
{
	const struct mission *mission = errand->mission;
	return attach_to_one(errand->process, (const char *const *)mission->tools,
			     mission->tool_count, &mission->opts, &errand->attachment);
}

static struct latt_error *check_program(struct errand *errand)
{
	char path[PATH_MAX];
	long length = read_string(&errand->process->reader, errand->copy.path, path, sizeof(path));
	if (length < 0 || length >= (long)sizeof(path))
		return error_create(LATT_ERROR_NOT_FOUND, "its path is none");
	struct latt_error *error = privilege_check(errand->process, path);
	errand->ran = error && latt_error_code(error) != LATT_ERROR_NOT_FOUND;
	return errand->ran ? error_wrap(error, "%s", path) : error;
}

static struct latt_error *follow_exec(struct errand *errand, pid_t tid)
{
	struct mission *mission = errand->mission;
	struct latt_process *process = errand->process;
	struct latt_error *error = check_program(errand);
	if (error && errand->ran)
		return error;
	if (error) { // As in a search of PATH.
		latt_error_destroy(error);
		return NULL;
	}
	struct exec_catch request = {
		.tid = tid,
		.opts = mission->opts,
		.gate = { .patience_ns =
				  TAKEN_PATIENCE_FACTOR * NS_PER_MS * mission->opts.timeout_ms,
			  .holder_pid = getpid(),
			  .holder_tid = file_is_same(process->live_directory, "ns/pid", AT_FDCWD,
						     "/proc/self/ns/pid")
						? gettid()
						: 0 },
		.begin = let_exec_go,
		.has_failed = exec_is_off,
		.context = errand,
	};
	error = exec_catch(process, &request);
	free_notice(errand);
	errand->ran = request.ran;
	errand->exe = request.exe;
	if (error || !request.ran)
		return error;
	error = gate_hold(process, &mission->cancelled);
	if (!error)
		error = start_tools(errand);
	latt_error_destroy(gate_open(process, mission->opts.timeout_ms, false));
	return error;
}

static struct latt_error *carry_out(struct errand *errand)
{
	if (!errand->notice) {
		errand->pid = errand->origin;
		TRY(latt_process_open(errand->pid, &errand->process));
		return start_tools(errand);
	}
	pid_t tid = 0;
	TRY(open_poster(errand, &tid));
	if (errand->copy.kind == NOTICE_EXEC)
		return follow_exec(errand, tid);
	TRY(start_tools(errand));
	latt_error_destroy(visit_await_replay(errand->process, errand->mission->opts.timeout_ms));
	return NULL;
}

static void finish(struct errand *errand, struct latt_error *error)
{
	int eventfd = errand->mission->eventfd;
	errand->error = error;
	free_notice(errand);
	errand->done = true;
	eventfd_write(eventfd, 1);
}

static void *run(void *errand)
{
	finish(errand, carry_out(errand));
	return NULL;
}

void errand_start(struct errand *errand)
{
	struct latt_error *error = thread_create(run, errand, &errand->thread);
	errand->has_thread = !error;
	if (error)
		finish(errand, error);
}

void errand_deinit(struct errand *errand)
{
	if (errand->has_thread)
		pthread_join(errand->thread, NULL);
	latt_error_destroy(latt_attachment_close(errand->attachment));
	latt_process_close(errand->process);
	latt_error_destroy(errand->error);
	free(errand->exe);
}
