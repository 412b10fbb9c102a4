#include "libattach/trace/blocked_call.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "libattach/process/maps.h"
#include "libattach/process/tasks.h"
#include "proto/macros.h"

#define STACK_REACH 16384	   // What lies this near above the stack pointer is on the stack.
#define RING_AWAITS_ROOM (1U << 2) // IORING_ENTER_SQ_WAIT, which a stop ends as if there were room.
#define RING_EXTRA_ARGUMENT (1U << 3) // IORING_ENTER_EXT_ARG, which may hold a timeout.

enum argument_meaning {
	NOTHING,
	DESCRIPTOR, // The call outlasts its close, but could not be made again.
	FUTEX_COMMAND,
	TIMEOUT_MS,
	TIMEOUT_POINTER,
	TIME_LEFT, // A timeout that the kernel counts down in place, if it can write there.
	SIGNAL_SET,
	RECEIVE_FLAGS,
	RING_FLAGS,
	// A stop makes the call return the results that it has so far, as if that were all.
	RESULTS_AWAITED,
	// Once it has submitted any, a stop ends its wait, and it returns their number.
	REQUESTS,
};

static const struct known_call {
	long number;
	enum stop_cost cost; // Unless an argument raises it.
	enum argument_meaning arguments[6];
} known_calls[] = {
	// The kernel keeps their deadline, is given one, or writes back the time that is left.
	{ SYS_futex, COST_NONE, { [1] = FUTEX_COMMAND } },
	{ SYS_futex_wait, COST_NONE },
	{ SYS_futex_waitv, COST_NONE },
	{ SYS_nanosleep, COST_NONE },
	{ SYS_clock_nanosleep, COST_NONE },
	{ SYS_restart_syscall, COST_NONE },
	{ SYS_ppoll, COST_NONE, { [2] = TIME_LEFT, [3] = SIGNAL_SET } },
	{ SYS_pselect6, COST_NONE, { [4] = TIME_LEFT, [5] = SIGNAL_SET } },
	{ SYS_mq_timedreceive, COST_NONE, { DESCRIPTOR } },
	{ SYS_mq_timedsend, COST_NONE, { DESCRIPTOR } },
	// These have no timeout.
	{ SYS_rt_sigsuspend, COST_NONE, { [0] = SIGNAL_SET } },
	{ SYS_wait4, COST_NONE },
	{ SYS_waitid, COST_NONE },
	{ SYS_flock, COST_NONE, { DESCRIPTOR } },
	{ SYS_sched_yield, COST_NONE },
	{ SYS_msgrcv, COST_NONE },
	{ SYS_msgsnd, COST_NONE },
	// These wait only before they have moved anything.
	{ SYS_tee, COST_NONE, { DESCRIPTOR, DESCRIPTOR } },
	{ SYS_vmsplice, COST_NONE, { DESCRIPTOR } },
#ifdef SYS_poll
	{ SYS_poll, COST_NONE },
	{ SYS_select, COST_NONE, { [4] = TIME_LEFT } },
	{ SYS_pause, COST_NONE },
	{ SYS_open, COST_REWRITTEN },
	{ SYS_epoll_wait, COST_REWRITTEN, { DESCRIPTOR, [3] = TIMEOUT_MS } },
#endif
	{ SYS_read, COST_INPUT, { DESCRIPTOR } },
	{ SYS_readv, COST_INPUT, { DESCRIPTOR } },
	{ SYS_accept, COST_INPUT, { DESCRIPTOR } },
	{ SYS_accept4, COST_INPUT, { DESCRIPTOR } },
	{ SYS_recvfrom, COST_INPUT, { DESCRIPTOR, [3] = RECEIVE_FLAGS } },
	{ SYS_recvmsg, COST_INPUT, { DESCRIPTOR, [2] = RECEIVE_FLAGS } },
	{ SYS_epoll_pwait, COST_REWRITTEN, { DESCRIPTOR, [3] = TIMEOUT_MS, [4] = SIGNAL_SET } },
	{ SYS_epoll_pwait2,
	  COST_REWRITTEN,
	  { DESCRIPTOR, [3] = TIMEOUT_POINTER, [4] = SIGNAL_SET } },
	{ SYS_rt_sigtimedwait, COST_REWRITTEN, { [0] = SIGNAL_SET, [2] = TIMEOUT_POINTER } },
	{ SYS_openat, COST_REWRITTEN },
	{ SYS_openat2, COST_REWRITTEN },
	{ SYS_fcntl, COST_REWRITTEN, { DESCRIPTOR } },
	{ SYS_semop, COST_REWRITTEN },
	{ SYS_semtimedop, COST_REWRITTEN, { [3] = TIMEOUT_POINTER } },
	{ SYS_io_getevents, COST_REWRITTEN, { [1] = RESULTS_AWAITED, [4] = TIMEOUT_POINTER } },
	{ SYS_io_pgetevents,
	  COST_REWRITTEN,
	  { [1] = RESULTS_AWAITED, [4] = TIMEOUT_POINTER, [5] = SIGNAL_SET } },
	{ SYS_io_uring_enter,
	  COST_REWRITTEN,
	  { [1] = REQUESTS, [2] = RESULTS_AWAITED, [3] = RING_FLAGS, [4] = SIGNAL_SET } },
	// After its first message, a stop also leaves ERESTARTSYS as the socket's pending error.
	{ SYS_recvmmsg, COST_HARM },
	{ SYS_connect, COST_HARM },
	{ SYS_write, COST_HARM },
	{ SYS_writev, COST_HARM },
	{ SYS_sendto, COST_HARM },
	{ SYS_sendmsg, COST_HARM },
	{ SYS_sendmmsg, COST_HARM },
	{ SYS_sendfile, COST_HARM },
	{ SYS_splice, COST_HARM },
	{ SYS_pread64, COST_HARM },
	{ SYS_preadv, COST_HARM },
	{ SYS_preadv2, COST_HARM },
	{ SYS_pwrite64, COST_HARM },
	{ SYS_pwritev, COST_HARM },
	{ SYS_pwritev2, COST_HARM },
};

static const struct known_call *find(long number)
{
	FOR_EACH (known, known_calls, ARRAY_SIZE(known_calls))
		if (known->number == number)
			return known;
	return NULL;
}

static enum stop_cost cost_of(enum argument_meaning meaning, uint64_t argument)
{
	switch (meaning) {
	case TIMEOUT_MS:
		return (int)argument > 0 ? COST_STRETCHED : COST_NONE;
	case TIMEOUT_POINTER:
		return argument ? COST_STRETCHED : COST_NONE;
	case RING_FLAGS:
		if (argument & RING_AWAITS_ROOM)
			return COST_HARM;
		return argument & RING_EXTRA_ARGUMENT ? COST_STRETCHED : COST_NONE;
	case FUTEX_COMMAND:
		// Once it has been moved on to its mutex, a stop makes it fail with EAGAIN.
		return (argument & FUTEX_CMD_MASK) == FUTEX_WAIT_REQUEUE_PI ? COST_HARM : COST_NONE;
	case RECEIVE_FLAGS:
		return argument & MSG_WAITALL ? COST_HARM : COST_NONE;
	case RESULTS_AWAITED:
		return (uint32_t)argument > 1 ? COST_HARM : COST_NONE;
	case REQUESTS:
		return (uint32_t)argument ? COST_HARM : COST_NONE;
	default:
		return COST_NONE;
	}
}

enum stop_cost blocked_call_cost(const struct system_call *call)
{
	const struct known_call *known = find(call->number);
	if (!known)
		return COST_HARM;
	enum stop_cost cost = known->cost;
	for (size_t i = 0; i < ARRAY_SIZE(known->arguments); i++)
		cost = GREATER(cost, cost_of(known->arguments[i], call->args[i]));
	return cost;
}

static bool is_sleep(long number)
{
	return number == SYS_nanosleep || number == SYS_clock_nanosleep;
}

// If they cannot write back the time that is left, even select and ppoll fail with EINTR, and a
// sleep with EFAULT; their timeout then begins again. restart_syscall gives EINTR when it has
// nothing to resume.
bool blocked_call_can_restart(long number, long result)
{
	if (result == -EFAULT)
		return is_sleep(number);
	return result == -EINTR && find(number) && number != SYS_restart_syscall;
}

bool blocked_call_resumes(const struct system_call *call)
{
#ifdef SYS_poll
	if (call->number == SYS_poll)
		return true;
#endif
	return is_sleep(call->number) || (call->number == SYS_futex && call->args[3]);
}

bool blocked_call_swaps_mask(const struct system_call *call)
{
	const struct known_call *known = find(call->number);
	for (size_t i = 0; known && i < ARRAY_SIZE(known->arguments); i++)
		if (known->arguments[i] == SIGNAL_SET && call->args[i])
			return true;
	return false;
}

bool blocked_call_opens(long number)
{
#ifdef SYS_open
	if (number == SYS_open)
		return true;
#endif
	return number == SYS_openat;
}

bool blocked_call_is_known(long number)
{
	return find(number);
}

static bool is_closed(const struct latt_process *process, pid_t tid, int fd)
{
	return fstatat(process->task_directory, task_path(tid, "fd/%d", fd).text,
		       &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) < 0 &&
	       errno == ENOENT;
}

// As blocked_call_cost(), with what only the process can tell of the arguments.
static enum stop_cost cost_within(const struct latt_process *process, pid_t tid,
				  const struct activity *activity)
{
	const struct known_call *known = find(activity->call.number);
	enum stop_cost cost = blocked_call_cost(&activity->call);
	for (size_t i = 0; known && i < ARRAY_SIZE(known->arguments); i++) {
		uint64_t argument = activity->call.args[i];
		if (known->arguments[i] == DESCRIPTOR && is_closed(process, tid, (int)argument))
			cost = COST_HARM;
		// glibc passes a copy on the stack, and so this seldom has to ask.
		if (known->arguments[i] == TIME_LEFT && argument &&
		    argument - activity->sp > STACK_REACH && !maps_says_writable(process, argument))
			cost = COST_STRETCHED;
	}
	return cost;
}

// The file holds "running"; or -1, sp and pc, in a page fault; or the call, sp and pc.
bool activity_read(const struct latt_process *process, pid_t tid, struct activity *ret)
{
	char text[256], *at;
	if (file_read_at(process->task_directory, text, sizeof(text), "%d/syscall", tid) <= 0)
		return false;
	*ret = (struct activity){ .cost = COST_RUNNING, .call.number = strtol(text, &at, 10) };
	if (at == text)
		return true;
	for (size_t i = 0; ret->call.number >= 0 && i < ARRAY_SIZE(ret->call.args); i++)
		ret->call.args[i] = strtoull(at, &at, 16);
	ret->sp = strtoull(at, &at, 16);
	ret->pc = strtoull(at, &at, 16);
	ret->blocked = ret->call.number >= 0;
	if (ret->blocked)
		ret->cost = cost_within(process, tid, ret);
	// A thread that has exited has no registers left.
	errno = ESRCH;
	return ret->pc;
}
