#include "libattach/inject/safe_point.h"

#include <errno.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/core/hold.h"
#include "libattach/process/maps.h"
#include "libattach/process/rights.h"
#include "libattach/process/scheduling.h"
#include "libattach/threads/threads.h"
#include "libattach/trace/blocked_call.h"
#include "libattach/trace/breakpoint.h"
#include "proto/hash.h"

// A few samples usually find a running thread in its own code, and cost less than a perf event.
#define SAMPLES_BEFORE_BREAKPOINT 16
#define BREAKPOINT_HOPS 8
#define BREAKPOINT_PATIENCE_NS (50 * NS_PER_MS)
#define RETURN_PATIENCE_NS (100 * NS_PER_MS)
#define STOP_PATIENCE_NS (500 * NS_PER_MS)
// While some thread runs, we try that for this long before we lengthen another's timeout.
#define STRETCH_AFTER_NS (100 * NS_PER_MS)
// We keep to the ordinary threads for this long, or for half of our time if that is less.
#define SPARE_REAL_TIME_NS (250 * NS_PER_MS)
#define REREAD_LIBRARIES_NS (250 * NS_PER_MS)
// Between samples the thread must get to run. Their spacing grows, up to this.
#define SHORTEST_PAUSE_NS (20 * NS_PER_US)
#define LONGEST_PAUSE_NS (2 * NS_PER_MS)

struct candidate {
	pid_t tid;
	struct activity activity;
	bool tried;		      // In this round.
	struct wanted_thread *wanted; // NULL if any one thread will do.
};

struct search {
	const struct safe_point_request *request;
	struct latt_process *process;
	int64_t start_ns, deadline_ns;
	struct modules modules;
	int64_t modules_ns;
	struct hazards hazards;
	struct unwinder unwinder;

	size_t rejected_count;
	uint64_t *rejected; // Blocked threads that are no use until they move.
	unsigned int samples, meetings;
	bool perf_is_forbidden;
	bool suspended;		    // At the last stop of this round.
	const char *hazard;	    // The last one seen.
	struct latt_error *refusal; // Why a thread's sandbox or policy rules it out.
	size_t left;		    // Threads still to be used.

	// The try in progress.
	const struct candidate *candidate;
	struct breakpoint breakpoint;
	bool refused;
};

static struct latt_error *prepare_unwinding(struct search *search)
{
	struct loader *loader = search->request->loader;
	search->modules_ns = clock_now_ns();
	TRY(modules_init(&search->modules, loader));
	TRY(unwinder_init(&search->unwinder, &search->modules, loader->libc.symbols));
	hazards_init(&search->hazards, loader, search->request->has_threads);
	search->hazards.agent = search->request->agent;
	// Every stack passes through the program, so open that before any thread waits for us.
	unwind_from_pc(&search->unwinder, loader->libraries[0].entry.dynamic, 0);
	return NULL;
}

static uint64_t identity_of(const struct candidate *candidate)
{
	const struct activity *activity = &candidate->activity;
	uint64_t hash = hash_word(hash_word(candidate->tid, activity->sp), activity->pc);
	return hash_bytes(hash, activity->call.args, sizeof(activity->call.args));
}

static bool is_rejected(const struct search *search, const struct candidate *candidate)
{
	uint64_t identity = identity_of(candidate);
	FOR_EACH (rejected, search->rejected,
		  candidate->activity.blocked ? search->rejected_count : 0)
		if (*rejected == identity)
			return true;
	return false;
}

static void note_hazard(struct search *search, const struct candidate *candidate,
			const char *hazard)
{
	search->hazard = hazard;
	if (candidate->wanted)
		candidate->wanted->hazard = hazard;
}

static void note_done(struct search *search, const struct candidate *candidate)
{
	search->left--;
	if (candidate->wanted)
		candidate->wanted->done = true;
}

static void reject(struct search *search)
{
	uint64_t *slot = ARRAY_APPEND(search->rejected, search->rejected_count);
	if (slot)
		*slot = identity_of(search->candidate);
}

// This passes, perhaps while the thread seems to stay where it is.
static bool holds_needed_mutex(struct search *search)
{
	const struct needed_mutexes *needed = search->request->needed;
	for (size_t i = 0; needed && i < needed->count; i++) {
		if (task_holds_mutex(search->process, search->candidate->tid,
				     needed->addresses[i])) {
			note_hazard(search, search->candidate,
				    "holding a lock that its allocator needs");
			return true;
		}
	}
	return false;
}

// Returns whether the thread may make our calls. If not, others still may.
static bool check_allowed(struct search *search, const struct tracee *stopped)
{
	pid_t tid = search->candidate->tid;
	struct latt_error *error = seccomp_check_thread(search->request->seccomp, tid, stopped);
	if (!error && !search->request->threads)
		error = scheduling_check_can_start(search->process, tid);
	if (!error)
		return true;
	latt_error_destroy(search->refusal);
	search->refusal = error;
	search->refused = true;
	note_hazard(search, search->candidate, "under a seccomp filter that rules it out");
	return false;
}

// A coroutine's stack may be any size, with live data right below it. The kernel grows the main
// thread's as we write, or refuses.
static bool find_stack_low(const struct search *search, const struct tracee *tracee, uint64_t *ret)
{
	uint64_t sp = arch_sp(&tracee->registers);
	struct thread_entry thread;
	if (threads_find_entry(search->request->loader, tracee->tid, &thread) &&
	    thread.stack_high) {
		*ret = thread.stack_low;
		return sp >= thread.stack_low && sp < thread.stack_high;
	}
	struct task_stat stat;
	struct mapping stack;
	*ret = 0;
	return task_read_stat(search->process, tracee->tid, &stat) &&
	       maps_query(search->process, stat.stack_start, &stack) && sp >= stack.start &&
	       sp < stack.end;
}

static struct latt_error *use(struct search *search, struct tracee *tracee, const char **hazard_ret)
{
	uint64_t stack_low;
	if (!check_allowed(search, tracee)) {
		*hazard_ret = search->hazard;
		return NULL;
	}
	*hazard_ret = "short of stack, or on a coroutine's";
	bool done = false;
	if (find_stack_low(search, tracee, &stack_low))
		TRY(search->request->use(search->request->context, tracee, stack_low, &done));
	if (done)
		note_done(search, search->candidate);
	return NULL;
}

static struct verdict judge(struct search *search, const struct registers *registers,
			    bool *blocked_ret)
{
	struct system_call call;
	long result;
	bool in_call = arch_system_call(registers, &call, &result);
	*blocked_ret = in_call && is_restart_result(result);
	if (!arch_in_native_mode(registers))
		return (struct verdict){ "in 32-bit code" };
	if (in_call && is_hold(call.number, call.args))
		return (struct verdict){ 0 };
	unwind_from_registers(&search->unwinder, registers);
	return hazards_judge(&search->hazards, &search->unwinder, in_call ? &call : NULL,
			     *blocked_ret);
}

static struct latt_error *try_stopped(struct search *search, struct tracee *tracee)
{
	for (int hops = 0; hops <= BREAKPOINT_HOPS; hops++) {
		bool blocked;
		struct verdict verdict = judge(search, &tracee->registers, &blocked);
		if (!verdict.hazard && !holds_needed_mutex(search))
			TRY(use(search, tracee, &verdict.hazard));
		if (holds_needed_mutex(search))
			break;
		note_hazard(search, search->candidate, verdict.hazard);
		if (blocked && arch_sp(&tracee->registers) == search->candidate->activity.sp)
			reject(search);
		if (!verdict.way_out || search->breakpoint.fd < 0 ||
		    !breakpoint_run_to(&search->breakpoint, tracee, verdict.way_out,
				       BREAKPOINT_PATIENCE_NS))
			break;
	}
	return NULL;
}

static struct latt_error *stop_and_try(struct tracee *tracee, void *context)
{
	struct search *search = context;
	enum stop stop = tracee_interrupt(tracee, STOP_PATIENCE_NS);
	search->suspended = stop == STOP_JOB_CONTROL;
	return stop == STOP_TRAP ? try_stopped(search, tracee) : NULL;
}

static struct latt_error *meet_and_try(struct tracee *tracee, void *context)
{
	struct search *search = context;
	return breakpoint_run_to(&search->breakpoint, tracee, search->candidate->activity.pc,
				 RETURN_PATIENCE_NS)
		       ? try_stopped(search, tracee)
		       : NULL;
}

static bool make_breakpoint(struct search *search)
{
	if (search->perf_is_forbidden)
		return false;
	errno = 0;
	if (breakpoint_init(&search->breakpoint, search->process, search->candidate->tid))
		return true;
	search->perf_is_forbidden = errno == EACCES || errno == EPERM;
	return false;
}

static struct latt_error *trace(struct search *search, tracee_work *work)
{
	struct latt_error *error = tracee_run(search->process, search->candidate->tid, work, search,
					      search->request->hold_ns);
	breakpoint_deinit(&search->breakpoint);
	return error;
}

// Unwinding a blocked thread as it is can spare it the stop, and opens its libraries ahead of one.
static bool is_worth_a_stop(struct search *search)
{
	const struct activity *activity = &search->candidate->activity;
	if (!activity->blocked || is_hold(activity->call.number, activity->call.args))
		return true;
	unwind_from_pc(&search->unwinder, activity->pc, activity->sp);
	if (search->unwinder.end != UNWIND_WHOLE)
		return true;
	const char *hazard =
		hazards_judge(&search->hazards, &search->unwinder, &activity->call, true).hazard;
	// It may have moved on while we read its stack, so this is not held against it.
	if (hazard)
		note_hazard(search, search->candidate, hazard);
	return !hazard;
}

static struct latt_error *try_thread(struct search *search, const struct candidate *candidate)
{
	search->candidate = candidate;
	search->refused = false;
	if (holds_needed_mutex(search) || !is_worth_a_stop(search) || !check_allowed(search, NULL))
		return NULL;
	if (!candidate->activity.blocked && ++search->samples > SAMPLES_BEFORE_BREAKPOINT)
		make_breakpoint(search);
	return trace(search, stop_and_try);
}

struct round {
	size_t count;
	struct candidate *candidates;
	size_t refused;
	bool any_running;
};

// Threads are first looked at as they are needed: there may be thousands, and the first often does.
static struct latt_error *try_at_cost(struct search *search, struct round *round,
				      enum stop_cost cost)
{
	FOR_EACH (candidate, round->candidates, round->count) {
		if (!search->left || clock_now_ns() > search->deadline_ns)
			break;
		if (candidate->tried || (cost != COST_NONE && candidate->activity.cost != cost))
			continue;
		candidate->tried =
			!activity_read(search->process, candidate->tid, &candidate->activity);
		if (candidate->tried && candidate->wanted &&
		    !task_has_memory(search->process, candidate->tid))
			note_done(search, candidate);
		if (candidate->tried)
			continue;
		if (candidate->activity.cost == COST_HARM && (candidate->wanted || !search->hazard))
			note_hazard(search, candidate,
				    "in a system call that a stop could cut short");
		round->any_running |= candidate->activity.cost == COST_RUNNING;
		if (candidate->activity.cost > cost || is_rejected(search, candidate))
			continue;
		TRY(try_thread(search, candidate));
		round->refused += search->refused;
		candidate->tried = true;
	}
	return NULL;
}

// A stop would disturb this thread's call, but a breakpoint can catch it as the call returns.
static bool is_worth_meeting(const struct candidate *candidate)
{
	return !candidate->tried && candidate->activity.cost >= COST_STRETCHED &&
	       !blocked_call_swaps_mask(&candidate->activity.call);
}

// Each round waits for one such thread, and they take turns.
static struct latt_error *meet_one(struct search *search, const struct round *round)
{
	size_t count = 0;
	FOR_EACH (candidate, round->candidates, round->count)
		count += is_worth_meeting(candidate);
	size_t turn = count ? search->meetings++ % count : 0;
	FOR_EACH (candidate, round->candidates, round->count) {
		if (!is_worth_meeting(candidate) || turn--)
			continue;
		search->candidate = candidate;
		if (!check_allowed(search, NULL) || !make_breakpoint(search))
			break;
		unwind_from_pc(&search->unwinder, candidate->activity.pc, candidate->activity.sp);
		TRY(trace(search, meet_and_try));
		candidate->tried = candidate->wanted && candidate->wanted->done;
		break;
	}
	return NULL;
}

static struct latt_error *take_refusal(struct search *search)
{
	struct latt_error *refusal = search->refusal;
	search->refusal = NULL;
	return refusal;
}

// Returns memory to be freed, or NULL.
static struct candidate *list_candidates(const struct search *search, size_t *count_ret)
{
	const struct safe_point_request *request = search->request;
	size_t count = 0;
	AUTO_FREE pid_t *tids = request->threads ? NULL : tasks_list(search->process, &count);
	struct candidate *candidates = calloc(count + search->left, sizeof(*candidates));
	if (!candidates)
		return NULL;
	FOR_EACH (tid, tids, count)
		candidates[(*count_ret)++].tid = *tid;
	FOR_EACH (wanted, request->threads, request->thread_count)
		if (!wanted->done)
			candidates[(*count_ret)++] =
				(struct candidate){ wanted->tid, .wanted = wanted };
	return candidates;
}

// Holding a real-time thread costs the program most, and ours would inherit its priority.
static void spare_real_time(const struct search *search, const struct round *round)
{
	int64_t period_ns =
		LESSER(SPARE_REAL_TIME_NS, (search->deadline_ns - search->start_ns) / 2);
	if (search->request->threads || clock_now_ns() - search->start_ns > period_ns)
		return;
	size_t spared = 0;
	FOR_EACH (candidate, round->candidates, round->count) {
		candidate->tried = scheduling_is_real_time(candidate->tid);
		spared += candidate->tried;
	}
	if (spared == round->count)
		FOR_EACH (candidate, round->candidates, round->count)
			candidate->tried = false;
}

static struct latt_error *try_each_thread(struct search *search)
{
	struct round round = { 0 };
	search->suspended = false;
	AUTO_FREE struct candidate *candidates = list_candidates(search, &round.count);
	if (!candidates)
		return error_no_memory();
	round.candidates = candidates;
	spare_real_time(search, &round);
	for (enum stop_cost cost = COST_NONE; cost < COST_STRETCHED; cost++)
		TRY(try_at_cost(search, &round, cost));
	if (search->left &&
	    (!round.any_running || clock_now_ns() - search->start_ns > STRETCH_AFTER_NS)) {
		if (!round.any_running || !search->meetings)
			TRY(meet_one(search, &round));
		TRY(try_at_cost(search, &round, COST_STRETCHED));
	}
	return round.count && round.refused == round.count ? take_refusal(search) : NULL;
}

// A suspended thread that we have just let go of needs a CPU to stop again, and shows as running.
static struct latt_error *check_runnable(const struct search *search)
{
	return search->suspended ? rights_stopped_error(search->process)
				 : rights_check_runnable(search->process);
}

static struct latt_error *catch_up(struct search *search)
{
	struct latt_process *process = search->process;
	TRY(process_check_image(process));
	if (clock_now_ns() - search->modules_ns < REREAD_LIBRARIES_NS)
		return NULL;
	TRY(check_runnable(search));
	modules_deinit(&search->modules);
	maps_forget(process);
	TRY(loader_read_libraries(search->request->loader));
	return search->request->loader->count ? prepare_unwinding(search)
					      : process_gone_error(process);
}

static struct latt_error *run(struct search *search)
{
	TRY(prepare_unwinding(search));
	for (;;) {
		TRY(try_each_thread(search));
		if (!search->left)
			return NULL;
		int64_t now_ns = clock_now_ns();
		if (now_ns > search->deadline_ns)
			break;
		int64_t pause_ns = SHORTEST_PAUSE_NS + (now_ns - search->start_ns) / 512;
		clock_sleep_ns(LESSER(pause_ns, LONGEST_PAUSE_NS));
		TRY(catch_up(search));
	}
	if (search->request->threads)
		return check_runnable(search);
	if (search->refusal)
		return take_refusal(search);
	TRY(check_runnable(search));
	return error_create(
		LATT_ERROR_TIMEOUT,
		"process %d reached no safe point in %u ms, and the last thread that we saw was "
		"%s; try again, %sor raise --timeout",
		search->process->pid, search->request->timeout_ms,
		search->hazard ? search->hazard : "in the kernel",
		search->perf_is_forbidden ? "allow perf events, " : "");
}

struct latt_error *safe_point_find(const struct safe_point_request *request)
{
	AUTO_FREE struct search *search = calloc(1, sizeof(*search));
	if (!search)
		return error_no_memory();
	search->request = request;
	search->left = request->threads ? request->thread_count : 1;
	search->breakpoint.fd = -1;
	search->process = request->loader->process;
	search->start_ns = clock_now_ns();
	search->deadline_ns = search->start_ns + request->timeout_ms * NS_PER_MS;
	struct latt_error *error = run(search);
	modules_deinit(&search->modules);
	latt_error_destroy(search->refusal);
	free(search->rejected);
	return error;
}
