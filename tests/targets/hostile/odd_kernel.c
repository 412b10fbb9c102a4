// usage: odd_kernel QUIRK COMMAND...
//
// Runs a command to which the kernel answers as another would. That is all that it stands in for.
#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "filter.h"

#define OPENAT2 437
#define GET_RSEQ_CONFIGURATION 0x420f

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	if (strcmp(argv[1], "no_openat2") == 0) {
		filter_call(OPENAT2, 0, SECCOMP_RET_ERRNO | ENOSYS);
	} else if (strcmp(argv[1], "busy_renaming") == 0) {
		filter_call(OPENAT2, 0, SECCOMP_RET_ERRNO | EAGAIN);
	} else if (strcmp(argv[1], "no_rseq_request") == 0) {
		filter_argument(SYS_ptrace, 0, GET_RSEQ_CONFIGURATION, SECCOMP_RET_ERRNO | EIO);
	} else {
		CHECK(strcmp(argv[1], "no_xsave") == 0);
		filter_call(SYS_ptrace, NT_X86_XSTATE, SECCOMP_RET_ERRNO | ENODEV);
	}
	execvp(argv[2], argv + 2);
	perror(argv[2]);
	return 127;
}
