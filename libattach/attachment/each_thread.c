#include "libattach/attachment/each_thread.h"

#include <stdio.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/core/thread_list.h"
#include "libattach/inject/inject.h"
#include "libattach/process/tasks.h"
#include "proto/macros.h"

// Returns memory to be freed, or NULL.
static struct wanted_thread *find_threads(const struct latt_process *process, uint64_t roll_tids,
					  size_t roll_count, size_t *count_ret)
{
	AUTO_FREE int32_t *inner = calloc(roll_count + 1, sizeof(*inner));
	if (!inner || !read_bytes(&process->reader, roll_tids, inner, roll_count * sizeof(*inner)))
		return NULL;
	qsort(inner, roll_count, sizeof(*inner), array_compare_ints);
	size_t count = 0;
	AUTO_FREE pid_t *tids = tasks_list(process, &count);
	struct wanted_thread *threads = calloc(count + 1, sizeof(*threads));
	FOR_EACH (tid, tids, threads ? count : 0)
		if (bsearch(&(int32_t){ task_inner_tid(process, *tid) }, inner, roll_count,
			    sizeof(*inner), array_compare_ints))
			threads[(*count_ret)++].tid = *tid;
	return threads;
}

static struct latt_error *send_excuses(struct visit *visit, const struct wanted_thread *threads,
				       size_t count, const struct latt_error *cause)
{
	enum line_outcome outcome;
	// A long search reads the libraries again, and the presence points among them.
	TRY(presence_read(&visit->loader, &visit->presence));
	TRY(visit_greet_agent(visit, &outcome));
	TRY(line_explain(&visit->line, outcome));
	struct thread_excuse excuses[MAX_EXCUSES] = { 0 };
	struct line_request request = { OP_THREADS_TRIED, 0, 0, excuses, sizeof(excuses) };
	FOR_EACH (thread, threads, count) {
		if (thread->done)
			continue;
		struct thread_excuse *excuse = &excuses[request.argument++];
		excuse->tid = task_inner_tid(visit->process, thread->tid);
		if (cause)
			snprintf(excuse->reason, sizeof(excuse->reason), "%s",
				 latt_error_message(cause));
		else
			snprintf(excuse->reason, sizeof(excuse->reason),
				 "until the timeout it was %s",
				 thread->hazard ? thread->hazard : "not to be had");
		if (request.argument == MAX_EXCUSES) {
			TRY(visit_ask(visit, &request));
			request.argument = 0;
		}
	}
	return visit_ask(visit, &request);
}

void each_thread_borrow(struct visit *visit)
{
	uint64_t address = visit->line.reply.values[1];
	struct thread_roll roll;
	if (!address || !READ_VALUE(&visit->process->reader, address, &roll))
		return;
	size_t count = 0;
	AUTO_FREE struct wanted_thread *threads = find_threads(
		visit->process, address + sizeof(roll), LESSER(roll.count, MAX_THREADS), &count);
	struct latt_error *cause = visit_read_again(visit);
	if (!cause && count)
		cause = inject_each_thread(&visit->loader, &visit->seccomp, visit->opts.timeout_ms,
					   roll.entry, threads, count, &visit->hold_ns);
	latt_error_destroy(send_excuses(visit, threads, count, cause));
	latt_error_destroy(cause);
}
