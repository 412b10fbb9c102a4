// All stacks at one instant. Threads that run are stopped and held. One that is blocked is as good
// as stopped for as long as it does not run, so it is left alone. We go round until a whole round
// finds that nothing has moved, and no thread is new.
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/stacks/survey.h"

#define ROOM_FOR_NEW_THREADS 1024
// A thread that keeps waking from a wait with a timeout is stopped after this many rounds.
#define GENTLE_ROUNDS 3
// For one that must not be stopped, the others are not kept waiting longer than this.
#define PATIENCE_NS (50 * NS_PER_MS)

struct gathering {
	struct survey *survey;
	size_t capacity;
	struct tracee **tracees;     // By capture; NULL unless we have asked it to stop.
	struct thread_copy **copies; // By capture; NULL unless it is still to be unwound.
	bool in_place;		     // Unwind while they are held.
	struct tracer *tracer;
	unsigned int round;
	bool at_rest;
};

// From the best.
enum standing {
	STILL,
	MOVED,	  // It may be still by the next round.
	STUBBORN, // It has moved, and we cannot stop it.
	COMING,	  // It will stop when it gets a CPU.
};

static bool is_unmoved(const struct survey *survey, const struct capture *capture)
{
	return capture->progress != CAPTURE_MOVING &&
	       (!capture->count ||
		(capture->run_mark &&
		 capture->run_mark == task_run_mark(survey->process, capture->tid)));
}

static bool may_stop(const struct gathering *gathering, const struct capture *capture)
{
	bool insist = gathering->round >= GENTLE_ROUNDS || capture->progress == CAPTURE_PARTIAL;
	return !capture->unstoppable && capture_stop_cost(gathering->survey, capture) <=
						(insist ? COST_STRETCHED : COST_RUNNING);
}

static enum standing check_asked(struct survey *survey, struct capture *capture,
				 struct tracee *tracee)
{
	if (tracee->stop != STOP_NOT_YET)
		return STILL;
	if (tracee_wait(tracee, 0) != STOP_NOT_YET)
		return MOVED;
	// It may have gone into a sleep that nothing interrupts.
	if (capture->stat.state == 'D' && is_unmoved(survey, capture))
		return STILL;
	capture_in_place(survey, capture, false);
	return COMING;
}

static enum standing check(struct gathering *gathering, size_t index)
{
	struct survey *survey = gathering->survey;
	struct capture *capture = &survey->captures[index];
	struct tracee **tracee = &gathering->tracees[index];
	if (*tracee)
		return check_asked(survey, capture, *tracee);
	if (capture->progress == CAPTURE_GONE)
		return STILL;
	bool unmoved = is_unmoved(survey, capture);
	if (!unmoved)
		capture_in_place(survey, capture, capture->tried_hard);
	bool wants_stop = capture->progress < CAPTURE_DONE || (!unmoved && gathering->round);
	if (capture->progress != CAPTURE_GONE && wants_stop && may_stop(gathering, capture))
		*tracee = capture_ask_to_stop(survey, capture, gathering->tracer);
	return *tracee ? COMING : unmoved ? STILL : STUBBORN;
}

static enum standing go_round(struct gathering *gathering)
{
	struct survey *survey = gathering->survey;
	// A lock can change hands while its waiter sleeps on.
	FOR_EACH (capture, survey->captures, survey->count)
		capture_read_futex(survey, capture);
	enum standing worst = STILL;
	for (size_t i = 0; i < LESSER(survey->count, gathering->capacity); i++) {
		enum standing standing = check(gathering, i);
		worst = GREATER(worst, standing);
	}
	return survey->count > gathering->capacity ? STUBBORN : worst;
}

// While threads are still to stop, the others need no look: they will get one afterwards.
static void await_stops(const struct gathering *gathering)
{
	int64_t until_ns = LESSER(clock_now_ns() + PATIENCE_NS / 4, gathering->survey->deadline_ns);
	FOR_EACH (tracee, gathering->tracees, gathering->capacity)
		if (*tracee)
			tracee_wait(*tracee, until_ns - clock_now_ns());
}

static struct latt_error *bring_to_rest(struct gathering *gathering)
{
	struct survey *survey = gathering->survey;
	struct backoff backoff = backoff_start(PATIENCE_NS);
	for (;; gathering->round++) {
		size_t known = survey->count;
		enum standing standing = go_round(gathering);
		TRY(survey_list_threads(survey));
		gathering->at_rest = standing == STILL && survey->count == known;
		if (gathering->at_rest || clock_now_ns() > survey->deadline_ns)
			return NULL;
		if (standing == COMING) {
			await_stops(gathering);
			backoff = backoff_start(PATIENCE_NS);
		} else if (!backoff_pause(&backoff) && gathering->round > GENTLE_ROUNDS + 1) {
			return NULL;
		}
	}
}

static struct latt_error *gather(struct tracer *tracer, void *context)
{
	struct gathering *gathering = context;
	struct survey *survey = gathering->survey;
	gathering->tracer = tracer;
	TRY(bring_to_rest(gathering));
	for (size_t i = 0; i < LESSER(survey->count, gathering->capacity); i++) {
		const struct tracee *tracee = gathering->tracees[i];
		struct capture *capture = &survey->captures[i];
		if (tracee && tracee_is_stopped(tracee))
			gathering->copies[i] =
				capture_from_tracee(survey, capture, tracee, gathering->in_place);
		else if (tracee && tracee->stop == STOP_GONE)
			capture->progress = CAPTURE_MOVING;
	}
	return NULL;
}

// Says whether a copy fell short.
static struct latt_error *try_together(struct survey *survey, bool in_place, bool *short_ret)
{
	size_t capacity = survey->count + ROOM_FOR_NEW_THREADS;
	AUTO_FREE struct tracee **tracees = calloc(capacity, sizeof(struct tracee *));
	AUTO_FREE struct thread_copy **copies = calloc(capacity, sizeof(struct thread_copy *));
	if (!tracees || !copies)
		return error_no_memory();
	struct gathering gathering = { survey, capacity, tracees, copies, in_place };
	TRY(tracer_run(survey->process, capacity, gather, &gathering, &survey->result->hold_ns));
	*short_ret = false;
	for (size_t i = 0; i < LESSER(survey->count, capacity); i++) {
		if (!copies[i])
			continue;
		capture_from_copy(survey, &survey->captures[i], copies[i]);
		*short_ret |= survey->captures[i].outgrows_copy;
	}
	if (!gathering.at_rest && !*short_ret)
		survey_note_gap(
			survey, "consistency",
			"the stacks are not all from one instant: a thread kept running that "
			"could not be stopped, or not without cutting its transfer short");
	return NULL;
}

// Unwinding opens files, which no thread should wait for. So we first try with copies.
struct latt_error *capture_together(struct survey *survey)
{
	bool fell_short = false;
	TRY(try_together(survey, false, &fell_short));
	return fell_short ? try_together(survey, true, &fell_short) : NULL;
}
