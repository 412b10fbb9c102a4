// One thread forks while another is inside dlopen. Prints the loader's state in the child.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loader_notes/r_brk.h"

static pthread_barrier_t in_loader;

static void *forks(void *unused)
{
	pthread_barrier_wait(&in_loader);
	if (fork() == 0)
		puts(live_r_debug()->r_state == RT_CONSISTENT ? "whole" : "half done");
	wait(NULL);
	_exit(0);
}

static void on_r_brk(void)
{
	pthread_barrier_wait(&in_loader);
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	target_begin();
	pthread_t thread;
	pthread_barrier_init(&in_loader, NULL, 2);
	CHECK(pthread_create(&thread, NULL, forks, NULL) == 0);
	hook_r_brk(on_r_brk);
	dlopen(argv[1], RTLD_NOW);
	return 1;
}
