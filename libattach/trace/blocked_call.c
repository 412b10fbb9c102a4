#include "libattach/trace/blocked_call.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "proto/macros.h"

enum argument_meaning {
	NOTHING,
	TIMEOUT_MS,
	TIMEOUT_POINTER,
	RECEIVE_FLAGS,
};

static const struct known_call {
	long number;
	enum stop_cost cost;
	enum argument_meaning meaning; // Of the one argument that can raise the cost.
	int argument;
} known_calls[] = {
	{ SYS_futex, COST_NONE },
	{ SYS_nanosleep, COST_NONE },
	{ SYS_clock_nanosleep, COST_NONE },
	{ SYS_restart_syscall, COST_NONE },
	{ SYS_ppoll, COST_NONE },
	{ SYS_pselect6, COST_NONE },
	{ SYS_rt_sigsuspend, COST_NONE },
	{ SYS_wait4, COST_NONE },
	{ SYS_waitid, COST_NONE },
	{ SYS_flock, COST_NONE },
	{ SYS_sched_yield, COST_NONE },
	{ SYS_msgrcv, COST_NONE },
	{ SYS_mq_timedreceive, COST_NONE },
#ifdef SYS_poll
	{ SYS_poll, COST_NONE },
	{ SYS_select, COST_NONE },
	{ SYS_pause, COST_NONE },
	{ SYS_open, COST_REWRITTEN },
	{ SYS_epoll_wait, COST_REWRITTEN, TIMEOUT_MS, 3 },
#endif
	{ SYS_read, COST_INPUT },
	{ SYS_readv, COST_INPUT },
	{ SYS_accept, COST_INPUT },
	{ SYS_accept4, COST_INPUT },
	{ SYS_recvfrom, COST_INPUT, RECEIVE_FLAGS, 3 },
	{ SYS_recvmsg, COST_INPUT, RECEIVE_FLAGS, 2 },
	{ SYS_epoll_pwait, COST_REWRITTEN, TIMEOUT_MS, 3 },
	{ SYS_epoll_pwait2, COST_REWRITTEN, TIMEOUT_POINTER, 3 },
	{ SYS_rt_sigtimedwait, COST_REWRITTEN, TIMEOUT_POINTER, 2 },
	{ SYS_openat, COST_REWRITTEN },
	{ SYS_fcntl, COST_REWRITTEN },
	{ SYS_semop, COST_REWRITTEN },
	{ SYS_semtimedop, COST_REWRITTEN, TIMEOUT_POINTER, 3 },
	{ SYS_io_getevents, COST_STRETCHED },
	{ SYS_io_uring_enter, COST_STRETCHED },
	{ SYS_recvmmsg, COST_HARM },
	{ SYS_connect, COST_HARM },
	{ SYS_write, COST_HARM },
	{ SYS_writev, COST_HARM },
	{ SYS_sendto, COST_HARM },
	{ SYS_sendmsg, COST_HARM },
	{ SYS_sendmmsg, COST_HARM },
	{ SYS_sendfile, COST_HARM },
	{ SYS_splice, COST_HARM },
	{ SYS_preadv2, COST_HARM },
	{ SYS_pwritev2, COST_HARM },
};

static const struct known_call *find(long number)
{
	FOR_EACH (known, known_calls, ARRAY_SIZE(known_calls))
		if (known->number == number)
			return known;
	return NULL;
}

enum stop_cost blocked_call_cost(const struct system_call *call)
{
	const struct known_call *known = find(call->number);
	if (!known)
		return COST_HARM;
	uint64_t argument = call->args[known->argument];
	if ((known->meaning == TIMEOUT_MS && (int)argument > 0) ||
	    (known->meaning == TIMEOUT_POINTER && argument))
		return COST_STRETCHED;
	return known->meaning == RECEIVE_FLAGS && argument & MSG_WAITALL ? COST_HARM : known->cost;
}

bool blocked_call_can_restart(long number)
{
	const struct known_call *known = find(number);
	return known && known->cost != COST_NONE;
}

bool blocked_call_swaps_mask(const struct system_call *call)
{
	if (call->number == SYS_epoll_pwait || call->number == SYS_epoll_pwait2)
		return call->args[4];
	return call->number == SYS_rt_sigtimedwait || call->number == SYS_rt_sigsuspend ||
	       call->number == SYS_ppoll || call->number == SYS_pselect6 ||
	       call->number == SYS_io_pgetevents || call->number == SYS_io_uring_enter;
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

// The file holds "running"; or -1, sp and pc, in a page fault; or the call, sp and pc.
bool activity_read(const struct latt_process *process, pid_t tid, struct activity *ret)
{
	char text[256], *at;
	if (file_read_at(process->directory, text, sizeof(text), "task/%d/syscall", tid) <= 0)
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
		ret->cost = blocked_call_cost(&ret->call);
	// A thread that has exited has no registers left.
	errno = ESRCH;
	return ret->pc;
}
