// usage: naive_injector PID LIB.so
//
// The usual recipe, as a control for the harness: stop the main thread, call dlopen where it
// stands, trap, and restore its registers. The target must use the same libc as we do.
#include <dlfcn.h>
#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

#define PATIENCE_S 2
#define RED_ZONE 128

static uint64_t find_dlopen(pid_t pid)
{
	Dl_info ours;
	CHECK(dladdr(dlsym(RTLD_DEFAULT, "dlopen"), &ours));
	char *file = realpath(ours.dli_fname, NULL), line[4096];
	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	FILE *maps = fopen(line, "r");
	CHECK(file && maps);
	do
		CHECK(fgets(line, sizeof(line), maps));
	while (!strstr(line, file));
	return strtoull(line, NULL, 16) + ((char *)ours.dli_saddr - (char *)ours.dli_fbase);
}

static void write_to(pid_t pid, uint64_t address, void *data, size_t size)
{
	struct iovec here = { data, size }, there = { (void *)address, size };
	CHECK(process_vm_writev(pid, &here, 1, &there, 1, 0) == (ssize_t)size);
}

// Passes on the target's own signals until it stops for `signal`.
static void wait_for(pid_t pid, int signal)
{
	for (;;) {
		int status;
		CHECK(waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status));
		if (WSTOPSIG(status) == signal)
			return;
		CHECK(ptrace(PTRACE_CONT, pid, 0, (long)WSTOPSIG(status)) == 0);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	alarm(PATIENCE_S);
	pid_t pid = atoi(argv[1]);
	uint64_t function = find_dlopen(pid), trap = 0;
	CHECK(ptrace(PTRACE_ATTACH, pid, 0, 0) == 0);
	wait_for(pid, SIGSTOP);

	static char vector_state[65536];
	struct iovec vectors = { vector_state, sizeof(vector_state) };
	struct user_regs_struct saved, call;
	CHECK(ptrace(PTRACE_GETREGS, pid, 0, &saved) == 0);
	CHECK(ptrace(PTRACE_GETREGSET, pid, NT_X86_XSTATE, &vectors) == 0);

	size_t path_size = strlen(argv[2]) + 1;
	call = saved;
	call.rdi = (saved.rsp - RED_ZONE - path_size) & ~15ULL;
	call.rsi = RTLD_NOW;
	call.rsp = call.rdi - sizeof(trap);
	call.rip = function;
	call.orig_rax = -1;
	call.eflags = 0;
	write_to(pid, call.rdi, argv[2], path_size);
	write_to(pid, call.rsp, &trap, sizeof(trap));
	CHECK(ptrace(PTRACE_SETREGS, pid, 0, &call) == 0 && ptrace(PTRACE_CONT, pid, 0, 0) == 0);
	wait_for(pid, SIGSEGV);

	CHECK(ptrace(PTRACE_GETREGS, pid, 0, &call) == 0);
	CHECK(ptrace(PTRACE_SETREGS, pid, 0, &saved) == 0);
	CHECK(ptrace(PTRACE_SETREGSET, pid, NT_X86_XSTATE, &vectors) == 0);
	CHECK(ptrace(PTRACE_DETACH, pid, 0, 0) == 0);
	return call.rip != trap || !call.rax;
}
