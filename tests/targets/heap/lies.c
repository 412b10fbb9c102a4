// A thread allocates below each kind of wrong unwind information, without pause. For each line that
// it reads, the main thread does so too and forks.
//
//   lies MEGABYTES   of memory to have in use
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"
#include "unwind/wrong.h"

static void allocate(void)
{
	void *volatile block = malloc(100);
	free(block);
}

static void go_round(void)
{
	for (size_t i = 0; i < WRONG_CALLER_COUNT; i++)
		wrong_callers[i](allocate);
}

static void *work(void *unused)
{
	for (;; usleep(100))
		go_round();
}

int main(int argc, char **argv)
{
	target_begin();
	size_t size = strtoul(argv[1], NULL, 10) << 20;
	static void *volatile ballast;
	CHECK((ballast = malloc(size + 1)));
	memset(ballast, 1, size);
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, work, NULL));
	puts("ready");
	for (char line[64]; fgets(line, sizeof(line), stdin); puts("forked")) {
		go_round();
		int status;
		pid_t child = fork();
		if (!child) {
			go_round();
			_exit(0);
		}
		CHECK(waitpid(child, &status, 0) == child && !status);
	}
}
