#include "libattach/trace/tracee.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "libattach/process/rights.h"
#include "libattach/process/tasks.h"
#include "libattach/seccomp/seccomp.h"
#include "libattach/trace/blocked_call.h"

#define SYSTEM_CALL_STATUS (SIGTRAP | 0x80)
#define RELEASE_PATIENCE_NS NS_PER_S
#define COLLECT_EVERY_NS (10 * NS_PER_MS)

static void end_hold(struct tracee *tracee)
{
	if (!tracee->held_since_ns)
		return;
	int64_t held_ns = clock_now_ns() - tracee->held_since_ns;
	tracee->longest_hold_ns = GREATER(tracee->longest_hold_ns, held_ns);
	tracee->held_since_ns = 0;
}

// Some calls fail with EINTR after any stop, and under ptrace even for a signal that is ignored.
// Others go on as restart_syscall, for which a filter that never foresaw a stop may kill the
// process. With this result the kernel makes the first call again, and still gives EINTR if a
// handler does run.
static void undo_interruption(struct tracee *tracee)
{
	struct system_call call;
	long result;
	if (!arch_in_native_mode(&tracee->registers) ||
	    !arch_system_call(&tracee->registers, &call, &result))
		return;
	if (blocked_call_can_restart(call.number, result) ||
	    (result == RESTART_WITH_BLOCK && call.number != SYS_restart_syscall &&
	     !seccomp_lets_resume(tracee->process, tracee->tid, true))) {
		arch_set_result(&tracee->registers, RESTART_UNLESS_HANDLED);
		arch_registers_set(tracee->tid, &tracee->registers);
	}
}

// An exec waits for this. The main thread's status is its parent's to collect.
static void collect(const struct tracee *tracee)
{
	if (tracee->tid != tracee->process->pid)
		waitpid(tracee->tid, NULL, WNOHANG | __WALL);
}

static enum stop classify(struct tracee *tracee, const siginfo_t *info)
{
	if (info->si_code != CLD_TRAPPED) {
		collect(tracee);
		return STOP_GONE;
	}
	if (!tracee->held_since_ns)
		tracee->held_since_ns = clock_now_ns();
	if (info->si_status == SYSTEM_CALL_STATUS)
		return STOP_SYSTEM_CALL;
	if (info->si_status >> 8 == PTRACE_EVENT_EXEC) {
		// Until this stop is collected, ptrace does not know a thread by the id that exec
		// gave.
		waitid(P_PID, (id_t)tracee->tid, &(siginfo_t){ 0 },
		       WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
		return STOP_EXEC;
	}
	if (!arch_registers_get(tracee->tid, &tracee->registers))
		return STOP_GONE;
	undo_interruption(tracee);
	if (info->si_status >> 8 == PTRACE_EVENT_STOP)
		return (info->si_status & 0xff) == SIGTRAP ? STOP_TRAP : STOP_JOB_CONTROL;
	tracee->signal = info->si_status;
	return STOP_SIGNAL;
}

// Collecting a stop erases its signal, which our death would then lose. Hence WNOWAIT.
enum stop tracee_wait(struct tracee *tracee, int64_t timeout_ns)
{
	struct backoff backoff = backoff_start(timeout_ns);
	while (tracee->stop == STOP_NOT_YET) {
		siginfo_t info = { 0 };
		if (waitid(P_PID, (id_t)tracee->tid, &info,
			   WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) < 0)
			tracee->stop = STOP_GONE;
		else if (info.si_pid)
			tracee->stop = classify(tracee, &info);
		else if (!backoff_pause(&backoff))
			break;
	}
	return tracee->stop;
}

bool tracee_is_stopped(const struct tracee *tracee)
{
	return tracee->stop != STOP_NOT_YET && tracee->stop != STOP_GONE;
}

// It fails only if the thread has been killed, which the next wait shows.
static bool resume(struct tracee *tracee, enum __ptrace_request request)
{
	if (!tracee_is_stopped(tracee))
		return false;
	if (!tracee->borrowed)
		end_hold(tracee);
	bool resumed = ptrace(request, tracee->tid, NULL, (long)tracee->signal) == 0;
	tracee->signal = 0;
	tracee->stop = STOP_NOT_YET;
	return resumed;
}

void tracee_continue(struct tracee *tracee)
{
	resume(tracee, PTRACE_CONT);
}

void tracee_continue_to_system_call(struct tracee *tracee)
{
	resume(tracee, PTRACE_SYSCALL);
}

// Any stop uses up the request, so it is made again after each signal.
enum stop tracee_interrupt(struct tracee *tracee, int64_t timeout_ns)
{
	do {
		ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
		tracee_continue(tracee);
	} while (tracee_wait(tracee, timeout_ns) == STOP_SIGNAL);
	return tracee->stop;
}

void tracee_ask_to_stop(const struct tracee *tracee)
{
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

// From Linux 6.12, proc_mem.force_override can make /proc/PID/mem heed the pages' rights. ptrace
// never does, but takes a call for each word.
struct latt_error *tracee_write_code(const struct tracee *tracee, uint64_t address,
				     const void *data, size_t size)
{
	if (pwrite(tracee->process->memory, data, size, (off_t)address) == (ssize_t)size)
		return NULL;
	for (size_t done = 0; done < size; done += sizeof(long)) {
		long word = 0;
		memcpy(&word, (const char *)data + done, LESSER(size - done, sizeof(word)));
		if (ptrace(PTRACE_POKEDATA, tracee->tid, address + done, word) < 0)
			return errno == ESRCH
				       ? process_gone_error(tracee->process)
				       : error_from_errno(errno,
							  "cannot write at %#lx in process %d",
							  address, tracee->process->pid);
	}
	return NULL;
}

bool tracee_signal_info(const struct tracee *tracee, siginfo_t *ret)
{
	return tracee->stop == STOP_SIGNAL &&
	       ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, ret) == 0;
}

struct tracer {
	struct latt_process *process;
	tracer_work *work;
	void *context;
	pid_t tid; // Our thread's.
	size_t capacity;
	_Atomic size_t count;
	struct tracee *tracees;
};

// Without TRACESYSGOOD, our death at a system call stop would send the thread SIGTRAP.
static bool seize(pid_t tid)
{
	return ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0;
}

struct latt_error *tracer_seize(struct tracer *tracer, pid_t tid, struct tracee **ret)
{
	struct latt_process *process = tracer->process;
	*ret = NULL;
	if (tracer->count == tracer->capacity)
		return NULL;
	if (!seize(tid)) {
		if (errno == ESRCH || !task_has_memory(process, tid))
			return NULL;
		TRY(rights_check_untraced(process, tid));
		// A tracer may have been on its way out. Then the thread counts as gone for this
		// try.
		if (task_status_number(process, tid, "TracerPid", 0))
			return NULL;
		if (!seize(tid))
			return task_has_memory(process, tid) ? rights_explain(process) : NULL;
	}
	struct tracee *tracee = &tracer->tracees[tracer->count];
	*tracee = (struct tracee){ .process = process, .tid = tid };
	tracer->count++;
	// The id may have passed to a thread of another process.
	if (task_exists(process, tid))
		*ret = tracee;
	return NULL;
}

void tracee_release(struct tracee *tracee)
{
	if (tracee->released)
		return;
	tracee_wait(tracee, 0);
	tracee->released = resume(tracee, PTRACE_DETACH);
	end_hold(tracee);
}

static void *trace(void *argument)
{
	struct tracer *tracer = argument;
	// The default slack would add 50 µs to each pause while we hold a thread.
	prctl(PR_SET_TIMERSLACK, 1L);
	tracer->tid = (pid_t)syscall(SYS_gettid);
	struct latt_error *error = tracer->work(tracer, tracer->context);
	FOR_EACH (tracee, tracer->tracees, tracer->count)
		tracee_release(tracee);
	return error;
}

// An exec waits until we have collected the threads that it killed, and holds a lock meanwhile that
// PTRACE_SEIZE needs. So a tracer that seizes a second thread relies on another thread to collect.
static void *join_and_collect(struct tracer *tracer, pthread_t thread)
{
	for (void *result;;) {
		int64_t until_ns = clock_now_ns() + COLLECT_EVERY_NS;
		const struct timespec until = { until_ns / NS_PER_S, until_ns % NS_PER_S };
		if (pthread_clockjoin_np(thread, &result, CLOCK_MONOTONIC,
					 tracer->capacity > 1 ? &until : NULL) == 0)
			return result;
		FOR_EACH (tracee, tracer->tracees, tracer->count) {
			siginfo_t info = { 0 };
			waitid(P_PID, (id_t)tracee->tid, &info,
			       WEXITED | WNOHANG | WNOWAIT | __WALL);
			if (info.si_pid && info.si_code != CLD_TRAPPED)
				collect(tracee);
		}
	}
}

// ptrace can let go of a stopped thread only, but a tracer's exit lets go of any. So each trace has
// a thread of its own, and a thread that is blocked, or that will not stop, needs no second stop.
struct latt_error *tracer_run(struct latt_process *process, size_t capacity, tracer_work *work,
			      void *context, int64_t *hold_ns)
{
	AUTO_FREE struct tracee *tracees = calloc(capacity, sizeof(*tracees));
	if (!tracees)
		return error_no_memory();
	// Ctrl-Z must not suspend us while we hold a thread.
	sigset_t suspend, old;
	sigemptyset(&suspend);
	sigaddset(&suspend, SIGTSTP);
	sigaddset(&suspend, SIGTTIN);
	sigaddset(&suspend, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &suspend, &old);

	struct tracer tracer = { process, work, context, .capacity = capacity, .tracees = tracees };
	pthread_t thread;
	struct latt_error *error = thread_create(trace, &tracer, &thread);
	if (!error)
		error = join_and_collect(&tracer, thread);
	bool still_tracing = false;
	FOR_EACH (tracee, tracees, tracer.count) {
		still_tracing |= !tracee->released;
		*hold_ns = GREATER(*hold_ns, tracee->longest_hold_ns);
	}
	// The join returns before the kernel has got as far as the tracees.
	struct backoff backoff = backoff_start(RELEASE_PATIENCE_NS);
	while (still_tracing && syscall(SYS_tgkill, getpid(), tracer.tid, 0) == 0 &&
	       backoff_pause(&backoff))
		;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

struct errand {
	pid_t tid;
	tracee_work *work;
	void *context;
};

static struct latt_error *run_errand(struct tracer *tracer, void *context)
{
	const struct errand *errand = context;
	struct tracee *tracee;
	TRY(tracer_seize(tracer, errand->tid, &tracee));
	return tracee ? errand->work(tracee, errand->context) : NULL;
}

struct latt_error *tracee_run(struct latt_process *process, pid_t tid, tracee_work *work,
			      void *context, int64_t *hold_ns)
{
	return tracer_run(process, 1, run_errand, &(struct errand){ tid, work, context }, hold_ns);
}
