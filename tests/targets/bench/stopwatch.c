// usage: stopwatch REPORT COMMAND...
//
// Writes the command's wall time in nanoseconds and its peak resident kilobytes to the file REPORT.
// A child's peak starts from its parent's, so the parent has to be small.
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	pid_t child = fork();
	CHECK(child >= 0);
	if (!child) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	int status;
	struct rusage usage;
	CHECK(wait4(child, &status, 0, &usage) == child);
	clock_gettime(CLOCK_MONOTONIC, &end);

	FILE *report = fopen(argv[1], "w");
	CHECK(report);
	fprintf(report, "%ld %ld\n",
		(end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec,
		usage.ru_maxrss);
	CHECK(fclose(report) == 0);
	return status != 0;
}
