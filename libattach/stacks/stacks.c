// latt_stacks(): getting each thread's stack by the gentlest way that works.
#include <string.h>

#include "libattach/base/clock.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/stacks/survey.h"

#define BOTH_FLAGS (LATT_STACKS_CONSISTENT | LATT_STACKS_NO_STOP)
#define ALL_FLAGS (BOTH_FLAGS | LATT_STACKS_BRIEF)
#define TRIES_WITH_CHANGING_LIBRARIES 4
// How long we look for a moment of rest in a thread that we can neither sample nor stop.
#define PATIENCE_NS (200 * NS_PER_MS)

struct stacks {
	struct latt_stacks visible; // First, so that we can find the rest.
	struct pool pool;
};

static bool may_stop(const struct survey *survey, const struct capture *capture)
{
	return !(survey->opts.flags & LATT_STACKS_NO_STOP) && !capture->unstoppable;
}

static bool is_out_of_reach(const struct survey *survey, const struct capture *capture)
{
	return (survey->perf_is_forbidden || capture->unsampled) &&
	       (!may_stop(survey, capture) || capture_stop_cost(survey, capture) == COST_HARM);
}

static void look(struct survey *survey, struct capture *capture)
{
	if (capture->progress == CAPTURE_MOVING)
		capture_in_place(survey, capture, false);
	bool harder = capture->progress == CAPTURE_MOVING
			      ? capture->wary_until_ns && !may_stop(survey, capture) &&
					is_out_of_reach(survey, capture)
			      : capture->progress == CAPTURE_PARTIAL && !capture->tried_hard &&
					(!may_stop(survey, capture) ||
					 capture_stop_cost(survey, capture) > COST_RUNNING);
	if (harder)
		capture_in_place(survey, capture, true);
}

static bool is_worth_a_round(const struct survey *survey, const struct capture *capture,
			     bool patient)
{
	if (capture->progress == CAPTURE_MOVING)
		return patient || !is_out_of_reach(survey, capture);
	return capture->progress == CAPTURE_PARTIAL &&
	       (!capture->tried_hard || (may_stop(survey, capture) &&
					 capture_stop_cost(survey, capture) <= COST_REWRITTEN));
}

static bool needs_round(const struct survey *survey, bool patient)
{
	FOR_EACH (capture, survey->captures, survey->count)
		if (is_worth_a_round(survey, capture, patient))
			return true;
	return false;
}

static struct latt_error *capture_each(struct survey *survey)
{
	struct backoff backoff = backoff_start(survey->deadline_ns - clock_now_ns());
	do {
		FOR_EACH (capture, survey->captures, survey->count)
			look(survey, capture);
		capture_by_sampling(survey);
		if (!(survey->opts.flags & LATT_STACKS_NO_STOP))
			TRY(capture_by_stopping(survey));
	} while (needs_round(survey, clock_now_ns() < backoff.start_ns + PATIENCE_NS) &&
		 !survey->pool->failed && backoff_pause(&backoff));
	return NULL;
}

static struct latt_error *capture_all(struct survey *survey)
{
	TRY(survey_list_threads(survey));
	// The first look also opens libraries, which no thread should wait for.
	FOR_EACH (capture, survey->captures, survey->count)
		look(survey, capture);
	if (survey->opts.flags & LATT_STACKS_CONSISTENT)
		TRY(capture_together(survey));
	TRY(capture_each(survey));
	size_t kept = 0;
	FOR_EACH (capture, survey->captures, survey->count) {
		if (capture->progress == CAPTURE_GONE)
			free(capture->frames);
		else
			survey->captures[kept++] = *capture;
	}
	survey->count = kept;
	return NULL;
}

static struct latt_error *begin(struct survey *survey)
{
	struct loader *loader = &survey->loader;
	TRY(loader_init(loader, survey->process));
	TRY(modules_init(&survey->modules, loader));
	survey->modules.shares = true;
	survey->modules.use_debug_files = survey->unwinder.guesses = true;
	// Nearly every stack passes through libc.
	struct module *libc =
		loader->libc.symbols ? modules_at(&survey->modules, loader->libc.symbols) : NULL;
	if (libc && survey->opts.flags & LATT_STACKS_BRIEF)
		module_forgo_dwarf(libc);
	else if (libc)
		module_prepare_dwarf(libc);
	return unwinder_init(&survey->unwinder, &survey->modules,
			     libc ? loader->libc.symbols : survey->process->program_headers);
}

static void end(struct survey *survey)
{
	FOR_EACH (capture, survey->captures, survey->count)
		free(capture->frames);
	free(survey->captures);
	survey->captures = NULL;
	survey->count = 0;
	modules_deinit(&survey->modules);
	loader_deinit(&survey->loader);
}

// A library that has come since we read the list has no rules for us, and one that has gone may
// have lent its rules and names to another at the same address.
static bool missed_a_library(struct survey *survey)
{
	if (!survey->loader.layout.r_debug ||
	    (survey->loader.settled && loader_is_unchanged(&survey->loader)))
		return false;
	FOR_EACH (module, survey->modules.each, survey->modules.count)
		if (*module && !loader_still_has(&survey->loader, (*module)->library))
			return true;
	FOR_EACH (capture, survey->captures, survey->count)
		if (capture->count && (capture->first_guess || capture->end == UNWIND_NO_RULES ||
				       capture->end == UNWIND_NO_CODE))
			return true;
	return false;
}

static struct latt_error *capture_with_libraries(struct survey *survey)
{
	for (int tries = 1;; tries++) {
		TRY(begin(survey));
		TRY(capture_all(survey));
		if (!missed_a_library(survey))
			return NULL;
		if (tries == TRIES_WITH_CHANGING_LIBRARIES || clock_now_ns() > survey->deadline_ns)
			break;
		end(survey);
		survey->result->incomplete_count = 0;
	}
	survey_note_gap(
		survey, "libraries",
		"the list of libraries is damaged or kept changing, so frames in those that "
		"came or went may be missing or misnamed");
	return NULL;
}

static struct latt_error *describe(struct survey *survey, int64_t deadline_ns)
{
	size_t count = survey->count, partial = 0;
	struct latt_stack *stacks = POOL_ARRAY(survey->pool, struct latt_stack, count);
	const struct latt_stack **list = POOL_ARRAY(survey->pool, const struct latt_stack *, count);
	AUTO_FREE bool *stuck = calloc(count, sizeof(bool));
	if (!stacks || !list || !stuck)
		return error_no_memory();
	survey->modules.download_deadline_ns = survey->deadline_ns;
	describe_frames(survey, stacks, deadline_ns);
	for (size_t i = 0; i < count && !survey->pool->failed; i++) {
		const struct capture *capture = &survey->captures[i];
		stacks[i].tid = capture->tid;
		stacks[i].name = pool_copy_text(survey->pool, capture->stat.name);
		stacks[i].state = task_state_name(capture->stat.state);
		stuck[i] = describe_wait(survey, capture, &stacks[i]);
		partial += stacks[i].incomplete != NULL;
		list[i] = &stacks[i];
	}
	find_deadlocks(survey, stacks, stuck);
	if (partial)
		survey_note_gap(survey, "frames",
				survey_text(survey,
					    "%zu of %zu stacks may lack frames; each says why",
					    partial, count));
	survey->result->threads = list;
	survey->result->thread_count = count;
	return survey->pool->failed ? error_no_memory() : NULL;
}

static struct latt_error *run(struct survey *survey)
{
	struct latt_process *process = survey->process;
	// The last quarter is kept for naming what we have.
	int64_t timeout_ns = survey->opts.timeout_ms * NS_PER_MS, start_ns = clock_now_ns();
	survey->deadline_ns = start_ns + timeout_ns / 4 * 3;
	TRY(capture_with_libraries(survey));
	if (survey->count)
		TRY(describe(survey, start_ns + timeout_ns));
	TRY(process_check_image(process));
	if (!survey->count && survey->opts.tid)
		return error_create(
			LATT_ERROR_NO_PROCESS,
			"process %d has no thread %ld; see which it has with lateattach "
			"inspect %d",
			process->pid, survey->opts.tid, process->pid);
	return survey->count ? NULL : process_gone_error(process);
}

static struct latt_error *read_opts(const struct latt_stacks_opts *given,
				    struct latt_stacks_opts *ret)
{
	TRY(opts_copy(given, ret, sizeof(*ret)));
	TRY(opts_check_flags(ret->flags, ALL_FLAGS));
	if ((ret->flags & BOTH_FLAGS) == BOTH_FLAGS)
		return error_create(LATT_ERROR_INVALID,
				    "stacks are consistent only if running threads are stopped; "
				    "leave out --consistent or --no-stop");
	if (ret->tid < 0 || ret->tid > INT32_MAX)
		return error_create(LATT_ERROR_INVALID, "%ld is not a thread's id", ret->tid);
	if (!ret->timeout_ms)
		ret->timeout_ms = DEFAULT_TIMEOUT_MS;
	return NULL;
}

struct latt_error *latt_stacks(struct latt_process *process, const struct latt_stacks_opts *opts,
			       struct latt_stacks **ret)
{
	struct latt_stacks_opts known;
	TRY(read_opts(opts, &known));
	AUTO_FREE struct survey *survey = calloc(1, sizeof(*survey));
	struct stacks *stacks = survey ? calloc(1, sizeof(*stacks)) : NULL;
	if (!stacks)
		return error_no_memory();
	survey->process = process;
	survey->opts = known;
	survey->pool = &stacks->pool;
	survey->result = &stacks->visible;
	struct latt_error *error = run(survey);
	end(survey);
	in_place_deinit(survey);
	if (error)
		latt_stacks_destroy(&stacks->visible);
	else
		*ret = &stacks->visible;
	return error;
}

void latt_stacks_destroy(struct latt_stacks *stacks)
{
	if (!stacks)
		return;
	pool_deinit(&((struct stacks *)stacks)->pool);
	free(stacks);
}
