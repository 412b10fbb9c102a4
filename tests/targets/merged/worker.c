// A stand-in for a rank. It loads its arguments as libraries, and then waits in the function that
// each line names, `east` or `west`. With HELPED set, it leaves that to another thread.
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "target.h"

static char line[32];

static inline __attribute__((always_inline)) void answer_and_wait(void)
{
	puts("ready");
	memset(line, 0, sizeof(line));
	if (read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
		_exit(0);
}

__attribute__((noinline)) static void east(void)
{
	answer_and_wait();
}

__attribute__((noinline)) static void west(void)
{
	answer_and_wait();
}

static void *rest(void *unused)
{
	for (;;)
		pause();
}

static void *serve(void *unused)
{
	for (;;)
		(*line == 'w' ? west : east)();
}

static void run_team(void *unused)
{
}

int main(int argc, char **argv)
{
	target_begin();
	pthread_t helper;
	CHECK(!pthread_create(&helper, NULL, rest, NULL));
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		CHECK(library);
		void (*parallel)(void (*)(void *), void *, unsigned int, unsigned int) =
			getenv("TEAM") ? dlsym(library, "GOMP_parallel") : NULL;
		if (parallel)
			parallel(run_team, NULL, 3, 0);
	}
	if (!getenv("HELPED"))
		serve(NULL);
	CHECK(!pthread_create(&helper, NULL, serve, NULL));
	return pthread_join(helper, NULL);
}
