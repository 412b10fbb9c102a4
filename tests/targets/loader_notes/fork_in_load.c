// One thread forks while another is inside dlopen. Prints the loader's state in the child.
// With a second argument it makes a raw clone, and says whether that child can exit.
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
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

static long call_of(pid_t pid)
{
	char path[64], text[64];
	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	FILE *file = fopen(path, "r");
	CHECK(file);
	bool has_read = fgets(text, sizeof(text), file);
	fclose(file);
	return has_read ? strtol(text, NULL, 10) : -1;
}

static void *clones(void *unused)
{
	pthread_barrier_wait(&in_loader);
	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child)
		exit(0);
	bool has_ended = false;
	while (call_of(child) != SYS_futex && !(has_ended = waitpid(child, NULL, WNOHANG)))
		usleep(1000);
	if (!has_ended)
		kill(child, SIGKILL);
	puts(has_ended ? "exits" : "waits");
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
	CHECK(pthread_create(&thread, NULL, argc > 2 ? clones : forks, NULL) == 0);
	hook_r_brk(on_r_brk);
	dlopen(argv[1], RTLD_NOW);
	return 1;
}
