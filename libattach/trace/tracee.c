#include "libattach/trace/tracee.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libattach/base/clock.h"
#include "libattach/base/thread.h"
#include "libattach/process/rights.h"
#include "libattach/process/tasks.h"
#include "libattach/trace/blocked_call.h"

#define SYSTEM_CALL_STATUS (SIGTRAP | 0x80)
#define RELEASE_PATIENCE_NS NS_PER_S

static void end_hold(struct tracee *tracee)
{
	if (!tracee->held_since_ns)
		return;
	int64_t held_ns = clock_now_ns() - tracee->held_since_ns;
	tracee->longest_hold_ns = GREATER(tracee->longest_hold_ns, held_ns);
	tracee->held_since_ns = 0;
}

// Some calls fail with EINTR after any stop, and under ptrace even for a signal that is ignored.
// With this result the kernel makes them again, and still gives EINTR if a handler does run.
static void undo_interruption(struct tracee *tracee)
{
	struct system_call call;
	long result;
	if (arch_in_native_mode(&tracee->registers) &&
	    arch_system_call(&tracee->registers, &call, &result) && result == -EINTR &&
	    blocked_call_can_restart(call.number)) {
		arch_set_result(&tracee->registers, RESTART_UNLESS_HANDLED);
		arch_registers_set(tracee->tid, &tracee->registers);
	}
}

static enum stop classify(struct tracee *tracee, const siginfo_t *info)
{
	if (info->si_code != CLD_TRAPPED) {
		// An exec waits for this. The main thread's status is its parent's to collect.
		if (tracee->tid != tracee->process->pid)
			waitpid(tracee->tid, NULL, WNOHANG | __WALL);
		return STOP_GONE;
	}
	if (!tracee->held_since_ns)
		tracee->held_since_ns = clock_now_ns();
	if (info->si_status == SYSTEM_CALL_STATUS)
		return STOP_SYSTEM_CALL;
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

static bool is_stopped(const struct tracee *tracee)
{
	return tracee->stop != STOP_NOT_YET && tracee->stop != STOP_GONE;
}

// It fails only if the thread has been killed, which the next wait shows.
static bool resume(struct tracee *tracee, enum __ptrace_request request)
{
	if (!is_stopped(tracee))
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

bool tracee_signal_info(const struct tracee *tracee, siginfo_t *ret)
{
	return tracee->stop == STOP_SIGNAL &&
	       ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, ret) == 0;
}

struct tracer {
	struct tracee tracee;
	tracee_work *work;
	void *context;
	pid_t still_tracing; // Our thread's id, if only its exit lets go.
};

static struct latt_error *explain_refusal(const struct tracee *tracee, int number)
{
	const struct latt_process *process = tracee->process;
	if (number == ESRCH || !task_has_memory(process, tracee->tid))
		return NULL;
	TRY(rights_check_untraced(process, tracee->tid));
	// A tracer may have been on its way out. Then the thread counts as gone for this try.
	if (task_status_number(process, tracee->tid, "TracerPid", 0) ||
	    ptrace(PTRACE_SEIZE, tracee->tid, NULL, NULL) == 0)
		return NULL;
	return task_has_memory(process, tracee->tid) ? rights_explain(process) : NULL;
}

static void *trace(void *argument)
{
	struct tracer *tracer = argument;
	struct tracee *tracee = &tracer->tracee;
	// The default slack would add 50 µs to each pause while we hold the thread.
	prctl(PR_SET_TIMERSLACK, 1L);
	tracer->still_tracing = (pid_t)syscall(SYS_gettid);
	// Without TRACESYSGOOD, our death at a system call stop would send the thread SIGTRAP.
	if (ptrace(PTRACE_SEIZE, tracee->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) < 0)
		return explain_refusal(tracee, errno);
	// The id may have passed to a thread of another process.
	if (!task_exists(tracee->process, tracee->tid))
		return NULL;
	struct latt_error *error = tracer->work(tracee, tracer->context);
	tracee_wait(tracee, 0);
	if (resume(tracee, PTRACE_DETACH))
		tracer->still_tracing = 0;
	end_hold(tracee);
	return error;
}

// ptrace can let go of a stopped thread only, but a tracer's exit lets go of any. So each trace has
// a thread of its own, and a thread that is blocked, or that will not stop, needs no second stop.
struct latt_error *tracee_run(struct latt_process *process, pid_t tid, tracee_work *work,
			      void *context, int64_t *hold_ns)
{
	// Ctrl-Z must not suspend us while we hold the thread.
	sigset_t suspend, old;
	sigemptyset(&suspend);
	sigaddset(&suspend, SIGTSTP);
	sigaddset(&suspend, SIGTTIN);
	sigaddset(&suspend, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &suspend, &old);

	struct tracer tracer = { { .process = process, .tid = tid }, work, context };
	pthread_t thread;
	void *error = thread_create(trace, &tracer, &thread);
	if (!error)
		pthread_join(thread, &error);
	// The join returns before the kernel has got as far as the tracee.
	struct backoff backoff = backoff_start(RELEASE_PATIENCE_NS);
	while (tracer.still_tracing &&
	       syscall(SYS_tgkill, getpid(), tracer.still_tracing, 0) == 0 &&
	       backoff_pause(&backoff))
		;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	*hold_ns = GREATER(*hold_ns, tracer.tracee.longest_hold_ns);
	return error;
}
