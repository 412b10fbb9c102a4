// usage: blocked_calls join|waitpid|read|sleep...
//
// Blocks a thread in each call, the main thread in the first. The sleep lasts five seconds, and the
// others until the input has given one line and ended. Each then checks its result, and prints its
// name and the milliseconds that it took.
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

#define MAX_CALLS 16
#define CHILD_STATUS 42

static pid_t child;

static void *await_end_of_input(void *result)
{
	CHECK(poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1) == 1);
	return result;
}

static void block_in(const char *call)
{
	if (strcmp(call, "join") == 0) {
		pthread_t thread;
		void *result;
		CHECK(pthread_create(&thread, NULL, await_end_of_input, &thread) == 0);
		CHECK(pthread_join(thread, &result) == 0 && result == &thread);
	} else if (strcmp(call, "waitpid") == 0) {
		int status;
		CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == CHILD_STATUS);
	} else if (strcmp(call, "read") == 0) {
		char line[16];
		CHECK(read(STDIN_FILENO, line, sizeof(line)) == 3 && memcmp(line, "go\n", 3) == 0);
	} else {
		CHECK(nanosleep(&(struct timespec){ .tv_sec = 5 }, NULL) == 0);
	}
}

static void *time_call(void *call)
{
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	block_in(call);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%s %ld\n", (char *)call,
	       (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000);
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1 && argc <= MAX_CALLS);
	target_begin();
	child = fork();
	CHECK(child >= 0);
	if (!child) {
		await_end_of_input(NULL);
		_exit(CHILD_STATUS);
	}
	pthread_t threads[MAX_CALLS];
	for (int i = 2; i < argc; i++)
		CHECK(pthread_create(&threads[i], NULL, time_call, argv[i]) == 0);
	puts("ready");
	time_call(argv[1]);
	for (int i = 2; i < argc; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	return 0;
}
