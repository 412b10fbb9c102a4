// usage: without_call NUMBER ERRNO COMMAND...
//
// Runs a command for which that system call fails.
#include <unistd.h>

#include "filter.h"

int main(int argc, char **argv)
{
	CHECK(argc > 3);
	filter_call(atoi(argv[1]), 0, SECCOMP_RET_ERRNO | (uint32_t)atoi(argv[2]));
	execvp(argv[3], argv + 3);
	perror(argv[3]);
	return 127;
}
