#include "libattach/attachment/fate.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"

// Linux 6.15's struct pidfd_info, which our headers may predate.
struct exit_info {
	uint64_t mask;
	uint32_t unused[13];
	int32_t status;
};
#define GET_EXIT_INFO _IOWR(0xff, 11, struct exit_info)
#define EXIT_INFO_HAS_STATUS (1 << 3)
#define PIDFD_OF_THREAD O_EXCL

struct latt_error *fate_init(struct fate *fate, const struct latt_process *process)
{
	*fate = (struct fate){ process, fcntl(process->memory, F_DUPFD_CLOEXEC, 0),
			       process->program_headers };
	return fate->memory < 0 ? error_from_errno(errno, "cannot watch process %d", process->pid)
				: NULL;
}

void fate_deinit(struct fate *fate)
{
	close_if_open(&fate->memory);
	free(fate->exe);
}

// To whoever may not trace it, as once it is not dumpable, a zombie shows the status 0.
static bool may_read_status(const struct latt_process *process)
{
	char byte;
	return readlinkat(process->directory, "cwd", &byte, 1) >= 0 || errno != EACCES;
}

// From the zombie, or from the pidfd once the parent has collected that.
static bool read_exit_status(const struct latt_process *process, int *ret)
{
	struct task_stat stat;
	struct exit_info info = { .mask = EXIT_INFO_HAS_STATUS };
	if (may_read_status(process) && task_read_stat(process, process->pid, &stat) &&
	    stat.state == 'Z') {
		*ret = stat.exit_status;
		return true;
	}
	bool known = ioctl(process->pidfd, GET_EXIT_INFO, &info) == 0 &&
		     info.mask & EXIT_INFO_HAS_STATUS;
	*ret = info.status;
	return known;
}

struct latt_event fate_exit_event(int64_t time_ns, const int *status)
{
	struct latt_event event = { .kind = LATT_EVENT_PROCESS_EXIT, .time_ns = time_ns };
	event.process_exit.status =
		status && WIFEXITED(*status) ? WEXITSTATUS(*status) : LATT_UNKNOWN;
	event.process_exit.signal =
		status && WIFSIGNALED(*status) ? WTERMSIG(*status) : LATT_UNKNOWN;
	return event;
}

struct latt_event fate_read_exit(const struct latt_process *process)
{
	int status;
	return fate_exit_event(clock_now_ns(), read_exit_status(process, &status) ? &status : NULL);
}

bool fate_read(struct fate *fate, struct latt_event *ret)
{
	const struct latt_process *process = fate->process;
	if (process_has_exited(process)) {
		*ret = fate_read_exit(process);
		return true;
	}
	// An exit leaves no thread with memory. After exec, whichever thread called it leads.
	if (process_image_is_there(fate->memory, fate->address) ||
	    !task_has_memory(process, process->pid))
		return false;
	free(fate->exe);
	fate->exe = file_read_link(process->directory, "exe");
	*ret = (struct latt_event){ .kind = LATT_EVENT_PROCESS_EXEC, .time_ns = clock_now_ns() };
	ret->process_exec.exe = fate->exe;
	return true;
}

int fate_watch_thread(pid_t tid)
{
	return (int)syscall(SYS_pidfd_open, tid, PIDFD_OF_THREAD);
}
