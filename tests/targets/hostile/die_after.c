// Preloaded into lateattach: raises signal $DIE_SIGNAL right after the $DIE_AFTER-th ptrace call,
// write or ioctl. It arms breakpoints with the last. The signal goes to $DIE_PID if that is set.
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <unistd.h>

static _Atomic long steps_left;
static int fatal_signal;
static pid_t victim;

__attribute__((constructor)) static void read_settings(void)
{
	const char *steps = getenv("DIE_AFTER"), *signal = getenv("DIE_SIGNAL");
	if (!steps || !signal)
		abort();
	steps_left = atol(steps);
	fatal_signal = atoi(signal);
	const char *pid = getenv("DIE_PID");
	victim = pid ? atoi(pid) : getpid();
}

static long after_step(long result)
{
	int saved_errno = errno;
	if (--steps_left == 0) {
		fputs("die_after: now\n", stderr);
		kill(victim, fatal_signal);
	}
	errno = saved_errno;
	return result;
}

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

long ptrace(enum __ptrace_request request, ...)
{
	va_list arguments;
	va_start(arguments, request);
	pid_t tid = va_arg(arguments, pid_t);
	void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
	va_end(arguments);
	return after_step(NEXT(ptrace)(request, tid, address, data));
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
	return after_step(NEXT(pwrite)(fd, data, size, offset));
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	return after_step(NEXT(pwrite64)(fd, data, size, offset));
}

ssize_t sendfile(int to, int from, off_t *offset, size_t size)
{
	return after_step(NEXT(sendfile)(to, from, offset, size));
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	return (int)after_step(NEXT(ioctl)(fd, request, argument));
}
