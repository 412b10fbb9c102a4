// Makes children and runs programs in each way that a line names. With an argument it only makes
// a key. So does every child, so that there is something live to see.
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STATUS 5
#define CROWD 20

static char *again[] = { "", "ran", NULL };

static int live_briefly(void)
{
	pthread_key_t key;
	return pthread_key_create(&key, NULL) ? 1 : CHILD_STATUS;
}

static void *run_again(void *unused)
{
	execv(again[0], again);
	return NULL;
}

static pid_t make_child(const char *way)
{
	pid_t child = -1;
	if (strcmp(way, "fork") == 0 && !(child = fork()))
		exit(live_briefly());
	if (strcmp(way, "fork_exec") == 0 && !(child = fork()))
		run_again(NULL);
	// NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what we test
	if (strcmp(way, "vfork_exec") == 0 && !(child = vfork()))
		_exit(execv(again[0], again));
	if (strcmp(way, "spawn") == 0)
		posix_spawn(&child, again[0], NULL, NULL, again, environ);
	return child;
}

static void obey(const char *way)
{
	pthread_t thread;
	int status = -1;
	if (strcmp(way, "exec") == 0)
		run_again(NULL);
	if (strcmp(way, "thread_exec") == 0 && !pthread_create(&thread, NULL, run_again, NULL))
		pthread_join(thread, NULL);
	if (strcmp(way, "fexecve") == 0)
		fexecve(open(again[0], O_RDONLY), (char *[]){ again[0], NULL }, environ);
	if (strcmp(way, "daemon") == 0 && daemon(1, 1) == 0)
		exit(live_briefly());
	if (strcmp(way, "crowd") == 0) {
		for (int i = 0; i < CROWD; i++)
			make_child("fork");
		while (wait(NULL) > 0)
			;
	}
	if (*way == '/') {
		execl(way, way, NULL);
		dprintf(1, "%m\n");
		return;
	}
	pid_t child = make_child(way);
	if (child > 0)
		waitpid(child, &status, 0);
	dprintf(1, "%d %d\n", child, WEXITSTATUS(status));
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return live_briefly();
	again[0] = argv[0];
	dprintf(1, "ready\n");
	for (char line[256]; scanf("%255s", line) == 1;)
		obey(line);
	return 0;
}
