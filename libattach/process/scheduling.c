#include "libattach/process/scheduling.h"

#include <sched.h>

#include "libattach/base/clock.h"
#include "libattach/process/tasks.h"

// Longer than another's turn under SCHED_RR.
#define STARVED_AFTER_NS (200 * NS_PER_MS)

bool scheduling_is_real_time(pid_t tid)
{
	int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
	return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

struct latt_error *scheduling_check_can_start(const struct latt_process *process, pid_t tid)
{
	if (sched_getscheduler(tid) != SCHED_DEADLINE)
		return NULL;
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "thread %d of process %d is under SCHED_DEADLINE, and so cannot start "
			    "our helper; give it the flag that chrt calls --reset-on-fork",
			    tid, process->pid);
}

struct latt_error *scheduling_check_fed(const struct latt_process *process, pid_t our_tid)
{
	struct task_stat before, after;
	if (!task_read_stat(process, our_tid, &before) || before.state != 'R' ||
	    !scheduling_is_real_time(our_tid))
		return NULL;
	clock_sleep_ns(STARVED_AFTER_NS);
	if (!task_read_stat(process, our_tid, &after) || after.state != 'R' ||
	    after.cpu_ticks != before.cpu_ticks)
		return NULL;
	return error_create(
		LATT_ERROR_TIMEOUT,
		"our thread in process %d gets no CPU, since a real-time thread keeps "
		"all that it may use; let the process use one more, with taskset -a -p, and "
		"try again",
		process->pid);
}
