#include "libattach/seccomp/trial.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "libattach/core/sys.h"

// These cannot be made in vain. We have threads and handlers ourselves, under this very filter.
static bool is_left_out(long number)
{
	return number == SYS_clone || number == SYS_exit || number == SYS_rt_sigreturn;
}

// ANY_ARGUMENT makes each call fail for a reason of its own, which is none of these.
static enum filter_outcome try_call(const struct needed_call *call)
{
	const long *args = (const long *)call->args;
	if (is_left_out(call->number))
		return FILTER_ALLOWS;
	long result =
		cpu_syscall(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (result == -ENOSYS)
		return FILTER_HIDES;
	return result == -EPERM || result == -EACCES ? FILTER_FAILS : FILTER_ALLOWS;
}

// The child of a threaded program may make raw calls only. With SIGSYS blocked, a trap kills it.
static void try_from(size_t first, enum filter_outcome *outcomes, volatile size_t *reached)
{
	uint64_t all = UINT64_MAX;
	SYS(rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof(all));
	SYS(prctl, PR_SET_DUMPABLE, 0);
	for (*reached = first; *reached < needed_call_count; ++*reached)
		outcomes[*reached] = try_call(&needed_calls[*reached]);
	SYS(exit_group, 0);
}

bool trial_run(enum filter_outcome *outcomes_ret)
{
	struct shared {
		size_t reached;
		enum filter_outcome outcomes[];
	} * shared;
	size_t outcomes_size = needed_call_count * sizeof(*outcomes_ret);
	size_t size = sizeof(*shared) + outcomes_size;
	shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return false;
	long child = 1;
	for (size_t first = 0; child > 0 && first < needed_call_count;
	     first = shared->reached + 1) {
		shared->reached = first;
		// With no exit signal, the caller's own handling of children never sees it.
		child = SYS(clone, 0);
		if (child == 0)
			try_from(first, shared->outcomes, &shared->reached);
		while (child > 0 && waitpid((pid_t)child, NULL, __WALL) < 0 && errno == EINTR)
			;
		if (shared->reached < needed_call_count)
			shared->outcomes[shared->reached] = FILTER_KILLS;
	}
	memcpy(outcomes_ret, shared->outcomes, outcomes_size);
	munmap(shared, size);
	return child > 0;
}
