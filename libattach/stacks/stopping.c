// Stacks by stopping one thread at a time, for as long as it takes to copy the top of its stack.
#include <sys/stat.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/seccomp/seccomp.h"
#include "libattach/stacks/survey.h"

#define COPY_SIZE ((size_t)256 << 10)
// A thread that waits for a CPU cannot stop until it has one. Meanwhile we go on to the next.
#define NEXT_AFTER_NS NS_PER_MS
#define PATIENCE_NS (100 * NS_PER_MS)

static bool is_socket(const struct survey *survey, pid_t tid, int fd)
{
	struct stat status;
	struct task_path path = task_path(tid, "fd/%d", fd);
	return fstatat(survey->process->task_directory, path.text, &status, 0) < 0 ||
	       S_ISSOCK(status.st_mode);
}

enum stop_cost capture_stop_cost(const struct survey *survey, const struct capture *capture)
{
	const struct activity *activity = &capture->activity;
	if (capture->progress == CAPTURE_MOVING)
		return clock_now_ns() < capture->wary_until_ns ? COST_HARM : COST_RUNNING;
	if (capture->stat.state == 'T')
		return COST_NONE;
	// It would not stop, and our request could cut short whatever it waits for.
	if (capture->stat.state == 'D')
		return COST_HARM;
	// We cannot see whether a socket has a timeout.
	if (activity->cost == COST_INPUT &&
	    is_socket(survey, capture->tid, (int)activity->call.args[0]))
		return COST_STRETCHED;
	if (activity->cost < COST_STRETCHED && activity->blocked &&
	    blocked_call_resumes(&activity->call) &&
	    !seccomp_lets_resume(survey->process, capture->tid, false))
		return COST_STRETCHED;
	return activity->cost;
}

struct tracee *capture_ask_to_stop(struct survey *survey, struct capture *capture,
				   struct tracer *tracer)
{
	struct tracee *tracee;
	struct latt_error *error = tracer_seize(tracer, capture->tid, &tracee);
	if (error) {
		capture->unstoppable = true;
		capture->obstacle = pool_copy_text(survey->pool, latt_error_message(error));
	}
	latt_error_destroy(error);
	if (tracee)
		tracee_ask_to_stop(tracee);
	return tracee;
}

static void note_call(const struct survey *survey, struct capture *capture,
		      const struct registers *registers)
{
	struct activity *activity = &capture->activity;
	long result;
	activity->blocked =
		arch_system_call(registers, &activity->call, &result) && is_restart_result(result);
	capture_read_futex(survey, capture);
}

struct thread_copy *capture_from_tracee(struct survey *survey, struct capture *capture,
					const struct tracee *tracee, bool in_place)
{
	note_call(survey, capture, &tracee->registers);
	// A thread's descriptor is at the top of its stack. Above any other, the read ends at a
	// gap.
	uint64_t sp = arch_sp(&tracee->registers);
	uint64_t size = LESSER(arch_thread_pointer(&tracee->registers) - sp, COPY_SIZE);
	struct thread_copy *copy = in_place ? NULL : malloc(sizeof(*copy) + size);
	if (!copy) {
		capture_from_registers(survey, capture, &tracee->registers, NULL, 0);
		return NULL;
	}
	copy->registers = tracee->registers;
	copy->size = process_read_some(tracee->process, sp, copy->stack, size);
	return copy;
}

void capture_from_copy(struct survey *survey, struct capture *capture, struct thread_copy *copy)
{
	if (!copy)
		return;
	capture_from_registers(survey, capture, &copy->registers, copy->stack, copy->size);
	// It is deep, or goes on elsewhere, as from a signal stack.
	capture->outgrows_copy = capture->progress != CAPTURE_DONE;
	free(copy);
}

static bool wants_stop(const struct survey *survey, const struct capture *capture)
{
	if (capture->unstoppable || capture->progress >= CAPTURE_DONE)
		return false;
	if (capture->progress == CAPTURE_MOVING && !survey->perf_is_forbidden &&
	    !capture->unsampled)
		return false;
	return capture_stop_cost(survey, capture) <=
	       (capture->tried_hard ? COST_REWRITTEN : COST_RUNNING);
}

// Since we chose it, the thread may have gone on to something that a stop would disturb.
static bool still_wants_stop(struct survey *survey, struct capture *capture)
{
	if (!wants_stop(survey, capture))
		return false;
	if (!capture->run_mark || capture->run_mark != task_run_mark(survey->process, capture->tid))
		capture_in_place(survey, capture, false);
	return wants_stop(survey, capture);
}

struct request {
	struct capture *capture;
	struct tracee *tracee;
};

// Returns whether the request has been dealt with.
static bool serve(struct survey *survey, const struct request *request)
{
	struct tracee *tracee = request->tracee;
	if (tracee_wait(tracee, 0) == STOP_NOT_YET)
		return false;
	if (tracee->stop == STOP_GONE)
		return true;
	struct capture *capture = request->capture;
	struct thread_copy *copy =
		capture_from_tracee(survey, capture, tracee, capture->outgrows_copy);
	tracee_release(tracee);
	capture_from_copy(survey, capture, copy);
	return true;
}

static struct latt_error *stop_each(struct tracer *tracer, void *context)
{
	struct survey *survey = context;
	AUTO_FREE struct request *requests = calloc(survey->count, sizeof(*requests));
	if (!requests)
		return error_no_memory();
	size_t next = 0, open = 0;
	struct backoff backoff = backoff_start(PATIENCE_NS); // From the last thing that happened.
	while ((open || next < survey->count) && clock_now_ns() < survey->deadline_ns) {
		if (next < survey->count &&
		    (!open || clock_now_ns() > backoff.start_ns + NEXT_AFTER_NS)) {
			struct request request = { &survey->captures[next++] };
			if (still_wants_stop(survey, request.capture))
				request.tracee =
					capture_ask_to_stop(survey, request.capture, tracer);
			if (!request.tracee)
				continue;
			requests[open++] = request;
			backoff = backoff_start(PATIENCE_NS);
		} else if (!backoff_pause(&backoff)) {
			break;
		}
		for (size_t i = open; i--;)
			if (serve(survey, &requests[i]))
				requests[i] = requests[--open];
	}
	return NULL;
}

struct latt_error *capture_by_stopping(struct survey *survey)
{
	FOR_EACH (capture, survey->captures, survey->count)
		if (wants_stop(survey, capture))
			return tracer_run(survey->process, survey->count, stop_each, survey,
					  &survey->result->hold_ns);
	return NULL;
}
