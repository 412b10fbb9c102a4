// usage: without_perf COMMAND...
//
// Runs a command that finds perf events forbidden, as most ordinary users do.
#include <unistd.h>

#include "filter.h"

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	filter_call(SYS_perf_event_open, 0, SECCOMP_RET_ERRNO | EACCES);
	execvp(argv[1], argv + 1);
	perror(argv[1]);
	return 127;
}
