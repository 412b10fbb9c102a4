#include "libattach/trace/breakpoint.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>

#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/perf.h"
#include "libattach/base/scope.h"
#include "libattach/core/sys.h"
#include "libattach/process/tasks.h"

static struct perf_event_attr attributes_for(uint64_t address)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.size = PERF_ATTR_SIZE_VER1,
		.sample_period = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = ARCH_BREAKPOINT_LENGTH,
	};
}

static int find_ignored_signal(const struct latt_process *process, pid_t tid)
{
	static const int ignored_by_default[] = { SIGWINCH, SIGURG, SIGCHLD };
	AUTO_FREE char *status = task_read_status(process, tid);
	if (!status)
		return 0;
	uint64_t noticed = (uint64_t)file_field_number(status, "SigCgt", 16, -1) |
			   (uint64_t)file_field_number(status, "SigBlk", 16, -1);
	FOR_EACH (signal, ignored_by_default, ARRAY_SIZE(ignored_by_default))
		if (!(noticed & SIGNAL_BIT(*signal)))
			return *signal;
	return 0;
}

bool breakpoint_init(struct breakpoint *breakpoint, const struct latt_process *process, pid_t tid)
{
	*breakpoint = (struct breakpoint){ -1, find_ignored_signal(process, tid) };
	if (!breakpoint->signal)
		return false;
	struct perf_event_attr attributes = attributes_for(process->program_headers);
	AUTO_CLOSE int fd = perf_open(&attributes, tid, PERF_ANY_CPU);
	if (fd < 0 || fcntl(fd, F_SETSIG, breakpoint->signal) < 0 ||
	    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) < 0 ||
	    fcntl(fd, F_SETFL, O_ASYNC) < 0)
		return false;
	breakpoint->fd = take_fd(&fd);
	return true;
}

void breakpoint_deinit(struct breakpoint *breakpoint)
{
	close_if_open(&breakpoint->fd);
	breakpoint->fd = -1;
}

static bool is_hit(const struct breakpoint *breakpoint, const struct tracee *tracee)
{
	siginfo_t info;
	return tracee->signal == breakpoint->signal && tracee_signal_info(tracee, &info) &&
	       (info.si_code == POLL_IN || info.si_code == SI_SIGIO) &&
	       info.si_fd == breakpoint->fd;
}

// A blocked signal would stay pending, for sigwait() or a signalfd to find.
static bool is_blocked(const struct breakpoint *breakpoint, const struct tracee *tracee)
{
	uint64_t mask;
	return ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0 &&
	       mask & SIGNAL_BIT(breakpoint->signal);
}

bool breakpoint_run_to(const struct breakpoint *breakpoint, struct tracee *tracee, uint64_t address,
		       int64_t timeout_ns)
{
	// A refresh would enable it for just one hit, but some kernels then never fire it again.
	struct perf_event_attr attributes = attributes_for(address);
	if (is_blocked(breakpoint, tracee) ||
	    ioctl(breakpoint->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) < 0 ||
	    ioctl(breakpoint->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return false;
	int64_t deadline_ns = clock_now_ns() + timeout_ns;
	bool hit;
	do {
		tracee_continue(tracee);
		tracee_wait(tracee, deadline_ns - clock_now_ns());
		hit = is_hit(breakpoint, tracee);
	} while (!hit && tracee->stop == STOP_SIGNAL && clock_now_ns() < deadline_ns);
	ioctl(breakpoint->fd, PERF_EVENT_IOC_DISABLE, 0);
	if (hit)
		tracee->signal = 0;
	return hit;
}
