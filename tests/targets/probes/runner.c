// Calls functions of its own, or of a library, as it is told: once, or on four threads.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

#define THREADS 4

static void *library;
static int (*function)(void);
static atomic_long calls_left;
static pthread_t threads[THREADS];

static void *repeat(void *unused)
{
	while (atomic_fetch_sub(&calls_left, 1) > 0)
		CHECK(function() == 1);
	return NULL;
}

static void start_threads(long calls)
{
	calls_left = calls;
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, repeat, NULL) == 0);
}

static void join_threads(void)
{
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
}

// The child takes over the input, until it is told to exit.
static int hand_to_child(void)
{
	pid_t child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL, 0L, 0L, 0L);
		target_begin();
		return getpid();
	}
	int status;
	CHECK(waitpid(child, &status, 0) == child);
	return status;
}

static int obey(const char *command, const char *word)
{
	if (strcmp(command, "open") == 0)
		return !(library = dlopen(word, RTLD_NOW));
	if (strcmp(command, "close") == 0)
		return dlclose(library);
	if (strcmp(command, "fork") == 0)
		return hand_to_child();
	if (strcmp(command, "exit") == 0)
		_exit(0);
	if (strcmp(command, "stop") == 0) {
		calls_left = 0;
		join_threads();
		return 0;
	}
	CHECK((function = dlsym(library, word)));
	if (strcmp(command, "call") == 0)
		return function();
	start_threads(strcmp(command, "spin") == 0 ? 1L << 60 : 10000);
	if (strcmp(command, "spin") != 0)
		join_threads();
	return 0;
}

int main(void)
{
	target_begin();
	puts("ready");
	char line[1024];
	while (fgets(line, sizeof(line), stdin)) {
		const char *command = strtok(line, " \n");
		printf("%d\n", obey(command, strtok(NULL, " \n")));
	}
	return 0;
}
