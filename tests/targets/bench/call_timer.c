// Answers "calls N" with the picoseconds that a call into another library took, and "loads N" with
// the nanoseconds that loading its argument took.
#include <dlfcn.h>
#include <string.h>

#include "clock.h"
#include "target.h"

long way(long so_far);

static long time_calls(long count)
{
	long start_ns = now_ns();
	for (long i = 0; i < count; i++)
		CHECK(way(0) % 10 == 9);
	return (now_ns() - start_ns) * 1000 / count;
}

static long time_loads(const char *path, long count)
{
	long total_ns = 0;
	for (long i = 0; i < count; i++) {
		long start_ns = now_ns();
		void *handle = dlopen(path, RTLD_NOW);
		total_ns += now_ns() - start_ns;
		CHECK(handle && dlclose(handle) == 0);
	}
	return total_ns / count;
}

int main(int argc, char **argv)
{
	target_begin();
	CHECK(argc == 2);
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		long count = strtol(line + strlen("calls"), NULL, 10);
		CHECK(count > 0);
		printf("%ld\n", line[0] == 'c' ? time_calls(count) : time_loads(argv[1], count));
	}
}
