#include "libattach/inject/inject.h"

#include "libattach/base/scope.h"
#include "libattach/inject/entry_points.h"
#include "libattach/inject/landing.h"
#include "libattach/process/rights.h"
#include "libattach/process/tasks.h"
#include "proto/descriptor.h"
#include "proto/macros.h"

// For the agent's frames, before it moves to a stack of its own.
#define ERRAND_STACK_ROOM 2048
// A callback that takes longer ends by itself, while we go on to the next thread.
#define ERRAND_PATIENCE_NS (500 * NS_PER_MS)

struct injection {
	struct entry_points entry_points;
	int64_t timeout_ns;
	uint64_t *landing;
	struct needed_mutexes needed; // Finding each leaves the range of a thread's stack behind.
};

static struct latt_error *start_helper(void *context, struct tracee *tracee, uint64_t stack_low,
				       bool *done_ret)
{
	struct injection *injection = context;
	struct borrow borrow;
	if (!borrow_begin(&borrow, tracee, &injection->entry_points, stack_low,
			  injection->timeout_ns))
		return NULL;
	struct latt_error *error = landing_start_helper(&borrow, &injection->entry_points.libc,
							injection->landing, done_ret);
	borrow_end(&borrow);
	if (error || *done_ret)
		return error;
	struct needed_mutexes *needed = &injection->needed;
	needed->addresses[needed->count++] = borrow.own_mutex;
	if (needed->count < MAX_NEEDED_MUTEXES)
		return NULL;
	return error_create(
		LATT_ERROR_UNSAFE,
		"each thread of process %d that we tried held a lock which its allocator "
		"needs; try again",
		tracee->process->pid);
}

// Threads inherit a shadow stack, and glibc turns it on before there is a second one.
static struct latt_error *check_no_shadow_stack(const struct latt_process *process)
{
	AUTO_FREE char *status = task_read_status(process, process->live_tid);
	if (!status || !arch_has_shadow_stack(status))
		return NULL;
	return error_create(
		LATT_ERROR_UNSAFE,
		"process %d has a shadow stack, which borrowing a thread would violate; "
		"start it without one",
		process->pid);
}

struct latt_error *inject_check(struct loader *loader, struct entry_points *ret)
{
	TRY(check_no_shadow_stack(loader->process));
	return entry_points_find(loader, ret);
}

struct latt_error *inject_helper(struct loader *loader, struct seccomp_check *seccomp,
				 uint32_t timeout_ms, uint64_t *landing, int64_t *hold_ns)
{
	struct injection injection = { .timeout_ns = timeout_ms * NS_PER_MS };
	injection.landing = landing;
	TRY(rights_check_untraced(loader->process, loader->process->live_tid));
	TRY(inject_check(loader, &injection.entry_points));
	struct safe_point_request request = {
		.loader = loader,
		.seccomp = seccomp,
		.has_threads = injection.entry_points.libc.pthread_create,
		.timeout_ms = timeout_ms,
		.use = start_helper,
		.context = &injection,
		.needed = &injection.needed,
	};
	request.hold_ns = hold_ns;
	return safe_point_find(&request);
}

struct errand {
	struct entry_points entry_points;
	uint64_t entry;
};

// After a callback has been cut short, the agent tidies up and goes on to the next tool's.
static struct latt_error *run_errand(void *context, struct tracee *tracee, uint64_t stack_low,
				     bool *done_ret)
{
	const struct errand *errand = context;
	struct borrow borrow;
	*done_ret = borrow_begin(&borrow, tracee, &errand->entry_points,
				 stack_low + ERRAND_STACK_ROOM, ERRAND_PATIENCE_NS);
	if (!*done_ret)
		return NULL;
	for (int cuts = 0; cuts <= MAX_TOOLS; cuts++) {
		enum borrow_outcome outcome = borrow_run_stub(&borrow, errand->entry).outcome;
		if (outcome != BORROW_FAULTED && outcome != BORROW_DEADLOCKED)
			break;
	}
	borrow_end(&borrow);
	return NULL;
}

struct latt_error *inject_each_thread(struct loader *loader, struct seccomp_check *seccomp,
				      uint32_t timeout_ms, uint64_t entry,
				      struct wanted_thread *threads, size_t count, int64_t *hold_ns)
{
	struct errand errand = { .entry = entry };
	const struct library *agent = loader_library_at(loader, entry);
	if (!agent)
		return process_gone_error(loader->process);
	TRY(inject_check(loader, &errand.entry_points));
	struct safe_point_request request = {
		.loader = loader,
		.seccomp = seccomp,
		.has_threads = true,
		.timeout_ms = timeout_ms,
		.use = run_errand,
		.context = &errand,
		.threads = threads,
		.thread_count = count,
		.agent = { agent->start, agent->end },
	};
	request.hold_ns = hold_ns;
	return safe_point_find(&request);
}
