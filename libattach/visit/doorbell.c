#include "libattach/visit/doorbell.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/core/sys.h"
#include "libattach/process/tasks.h"
#include "proto/mailbox.h"

// Whichever end of a pipe closes first signals the other's owner. The kernel holds the owner by
// reference, so the signal never reaches a later thread with the same number.
static bool signal_on_change(int fd, pid_t tid)
{
	return fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) == 0 &&
	       fcntl(fd, F_SETSIG, DOORBELL_SIGNAL) == 0 &&
	       fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK) == 0;
}

struct latt_error *doorbell_init(struct doorbell *doorbell, const struct latt_process *process,
				 pid_t tid)
{
	*doorbell = (struct doorbell){ process->pid, tid, { -1, -1 } };
	AUTO_FREE char *status = task_read_status(process, tid);
	// An exiting thread has no handlers to show, and cannot be harmed.
	if (status && !(file_field_number(status, "SigCgt", 16, 0) & SIGNAL_BIT(DOORBELL_SIGNAL)) &&
	    task_has_memory(process, tid))
		return error_create(LATT_ERROR_UNSAFE,
				    "process %d has removed glibc's handler of signal %d, which we "
				    "wake our thread with; use inspect",
				    process->pid, DOORBELL_SIGNAL);
	if (pipe2(doorbell->pipe, O_CLOEXEC) < 0 || (!(signal_on_change(doorbell->pipe[0], tid) &&
						       signal_on_change(doorbell->pipe[1], tid)) &&
						     errno != ESRCH))
		return error_from_errno(errno, "cannot make a pipe to wake process %d",
					process->pid);
	return NULL;
}

void doorbell_deinit(struct doorbell *doorbell)
{
	close_if_open(&doorbell->pipe[0]);
	close_if_open(&doorbell->pipe[1]);
	*doorbell = DOORBELL_UNSET;
}

// Root in a user namespace may send only the first way, and root without CAP_KILL only the second.
void doorbell_ring(const struct doorbell *doorbell)
{
	siginfo_t info = { .si_signo = DOORBELL_SIGNAL, .si_code = SI_QUEUE };
	if (syscall(SYS_rt_tgsigqueueinfo, doorbell->pid, doorbell->tid, DOORBELL_SIGNAL, &info) ==
		    0 ||
	    errno != EPERM)
		return;
	char byte = 0;
	if (write(doorbell->pipe[1], &byte, 1) == 1)
		while (read(doorbell->pipe[0], &byte, 1) < 0 && errno == EINTR)
			;
}
