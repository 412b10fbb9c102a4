// It has one thread from the start. For each number on its input, that thread, a new one and a
// child each send signal 0 to no process so many times. It answers with the two threads' ids.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

#define NO_SUCH_GROUP (-7654321)

static sem_t go, done;
static long count;

static void *work(void *tid)
{
	*(pid_t *)tid = gettid();
	for (long i = 0; i < count; i++)
		kill(NO_SUCH_GROUP, 0);
	return NULL;
}

static void *serve(void *tid)
{
	for (;;) {
		if (sem_wait(&go) == 0 && !work(tid))
			sem_post(&done);
	}
}

int main(void)
{
	static pid_t old_tid, new_tid;
	pthread_t thread;
	sem_init(&go, 0, 0);
	sem_init(&done, 0, 0);
	pthread_create(&thread, NULL, serve, &old_tid);
	target_begin();
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		count = strtol(line, NULL, 10);
		sem_post(&go);
		pthread_create(&thread, NULL, work, &new_tid);
		pthread_join(thread, NULL);
		while (sem_wait(&done) < 0)
			;
		if (fork() == 0)
			_exit(work(&new_tid) != NULL);
		wait(NULL);
		printf("%d %d\n", old_tid, new_tid);
	}
	return 0;
}
