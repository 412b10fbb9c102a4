// What a blocked thread waits for, from its system call.
#include <string.h>
#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/stacks/futex.h"

// clang-format off
#define CALL(name, kind) { SYS_##name, #name, kind, false }
#define ON_FD(name, kind) { SYS_##name, #name, kind, true }
static const struct call_meaning {
	long number;
	const char *name, *kind;
	bool has_fd; // As its first argument.
} meanings[] = {
	CALL(futex, "futex"), CALL(futex_waitv, "futex"), CALL(futex_wait, "futex"),
	CALL(restart_syscall, NULL),
	ON_FD(read, "read"), ON_FD(readv, "read"), ON_FD(pread64, "read"), ON_FD(preadv, "read"),
	ON_FD(recvfrom, "read"), ON_FD(recvmsg, "read"), ON_FD(recvmmsg, "read"),
	ON_FD(mq_timedreceive, "read"), CALL(msgrcv, "read"), ON_FD(preadv2, "read"),
	ON_FD(write, "write"), ON_FD(writev, "write"), ON_FD(pwrite64, "write"),
	ON_FD(pwritev, "write"), ON_FD(sendto, "write"), ON_FD(sendmsg, "write"),
	ON_FD(sendmmsg, "write"), ON_FD(sendfile, "write"), ON_FD(fsync, "write"),
	ON_FD(fdatasync, "write"), ON_FD(mq_timedsend, "write"), CALL(msgsnd, "write"),
	ON_FD(pwritev2, "write"),
	ON_FD(accept, "accept"), ON_FD(accept4, "accept"), ON_FD(connect, "connect"),
	ON_FD(flock, "file_lock"), ON_FD(fcntl, "file_lock"),
	CALL(ppoll, "poll"), CALL(pselect6, "poll"), ON_FD(epoll_pwait, "poll"),
	ON_FD(epoll_pwait2, "poll"), ON_FD(io_uring_enter, "poll"), CALL(io_getevents, "poll"),
	CALL(io_pgetevents, "poll"),
	CALL(nanosleep, "sleep"), CALL(clock_nanosleep, "sleep"),
	CALL(wait4, "child"), CALL(waitid, "child"), CALL(clone, NULL), CALL(clone3, NULL),
	CALL(rt_sigsuspend, "signal"), CALL(rt_sigtimedwait, "signal"),
	CALL(semop, "semaphore"), CALL(semtimedop, "semaphore"),
	ON_FD(ioctl, NULL), ON_FD(close, NULL), ON_FD(splice, NULL), ON_FD(getdents64, NULL),
	ON_FD(tee, NULL), ON_FD(vmsplice, NULL),
	CALL(openat, NULL), CALL(newfstatat, NULL), CALL(statx, NULL), CALL(execve, NULL),
	CALL(mmap, NULL), CALL(munmap, NULL), CALL(mprotect, NULL), CALL(madvise, NULL),
	CALL(msync, NULL), CALL(sync, NULL), CALL(getrandom, NULL),
#ifdef SYS_poll
	CALL(poll, "poll"), CALL(select, "poll"), ON_FD(epoll_wait, "poll"), CALL(pause, "signal"),
	CALL(vfork, "child"), CALL(open, NULL),
#endif
};
// clang-format on

bool stack_is_in(const struct latt_stack *stack, const char *part_of_name)
{
	FOR_EACH (frame, stack->frames, stack->frame_count) {
		if ((*frame)->function && strstr((*frame)->function, part_of_name))
			return true;
		const struct latt_frame *const *next = frame + 1;
		if (next < stack->frames + stack->frame_count &&
		    ((*next)->signal || !(*next)->library || !(*frame)->library ||
		     strcmp((*next)->library, (*frame)->library) != 0))
			break;
	}
	return false;
}

// After any stop, a sleep, poll or futex wait that has a timeout goes on as restart_syscall. The
// registers still hold its arguments.
static const char *kind_of_restarted(const struct capture *capture, const struct latt_stack *stack)
{
	if (stack_is_in(stack, "sleep"))
		return "sleep";
	if (stack_is_in(stack, "poll"))
		return "poll";
	return capture_waits_on_futex(capture) ? "futex" : NULL;
}

static void describe_fd(struct survey *survey, pid_t tid, int fd, struct latt_wait *wait)
{
	AUTO_FREE char *file =
		file_read_link(survey->process->task_directory, task_path(tid, "fd/%d", fd).text);
	wait->fd = fd;
	wait->file = pool_copy_text(survey->pool, file);
}

bool describe_wait(struct survey *survey, const struct capture *capture, struct latt_stack *stack)
{
	const struct system_call *call = &capture->activity.call;
	struct latt_wait *wait =
		capture->activity.blocked ? POOL_ARRAY(survey->pool, struct latt_wait, 1) : NULL;
	if (!wait)
		return false;
	stack->wait = wait;
	wait->owner = wait->fd = LATT_UNKNOWN;
	FOR_EACH (meaning, meanings, ARRAY_SIZE(meanings)) {
		if (meaning->number != call->number)
			continue;
		wait->call = meaning->name;
		wait->kind = meaning->kind;
		if (meaning->has_fd)
			describe_fd(survey, capture->tid, (int)call->args[0], wait);
	}
	if (call->number == SYS_restart_syscall)
		wait->kind = kind_of_restarted(capture, stack);
	if (!wait->kind || strcmp(wait->kind, "futex") != 0 || !capture_waits_on_futex(capture))
		return false;
	describe_futex(survey, capture, stack, wait);
	bool has_timeout = call->args[3];
	return wait->owner != LATT_UNKNOWN && !has_timeout;
}
