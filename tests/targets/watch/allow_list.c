// Dies of any system call that dlopen does not make itself. Each line has it load and unload.
#include <dlfcn.h>
#include <unistd.h>

#include "filter.h"

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
	target_begin();
	puts("ready");
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(read),
		ALLOW(write),
		ALLOW(openat),
		ALLOW(close),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(mmap),
		ALLOW(mprotect),
		ALLOW(munmap),
		ALLOW(brk),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0);
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1; puts("ok")) {
		void *handle = dlopen(argv[1], RTLD_NOW);
		CHECK(handle && dlclose(handle) == 0);
	}
	_exit(0);
}
