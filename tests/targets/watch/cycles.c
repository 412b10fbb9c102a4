// One thread loads and unloads a library, under a path that spells out a number which goes up each
// time. Another starts and joins threads. Neither pauses.
//
//   go          they start, and run without end
//   finish N    each does N more and stops. Answers with the number of loads and the threads'
//               start routine, and then with each thread's id
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define NUMBER_BITS 24
#define MAX_THREADS (1 << 24)

static const char *library;
static _Atomic long loads, threads, last_load, last_thread;
static int tids[MAX_THREADS];

static void *load(void *unused)
{
	for (; loads < last_load; loads++) {
		char path[PATH_MAX] = "/", *at = path + 1;
		for (int bit = NUMBER_BITS - 1; bit >= 0; bit--)
			at = stpcpy(at, loads >> bit & 1 ? "./" : "//");
		snprintf(at, sizeof(path) - (size_t)(at - path), "%s", library);
		void *handle = dlopen(path, RTLD_NOW);
		CHECK(handle && dlclose(handle) == 0);
	}
	return NULL;
}

static void *note_tid(void *slot)
{
	*(int *)slot = (int)syscall(SYS_gettid);
	return NULL;
}

static void *spawn(void *unused)
{
	for (; threads < last_thread; threads++) {
		pthread_t thread;
		CHECK(threads < MAX_THREADS);
		CHECK(pthread_create(&thread, NULL, note_tid, &tids[threads]) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	target_begin();
	library = argv[1];
	for (int i = 2; i < argc; i++)
		CHECK(dlopen(argv[i], RTLD_NOW));
	puts("ready");
	pthread_t loader, spawner;
	bool running = false;
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		long more = LONG_MAX / 2;
		bool finishing = sscanf(line, "finish %ld", &more) == 1;
		last_load = loads + more;
		last_thread = threads + more;
		CHECK(running || (pthread_create(&loader, NULL, load, NULL) == 0 &&
				  pthread_create(&spawner, NULL, spawn, NULL) == 0));
		running = !finishing;
		if (running) {
			while (!loads || !threads)
				sched_yield();
			puts("ok");
			continue;
		}
		CHECK(pthread_join(loader, NULL) == 0 && pthread_join(spawner, NULL) == 0);
		printf("%ld %p\n", (long)loads, (void *)note_tid);
		for (long i = 0; i < threads; i++)
			printf("%d ", tids[i]);
		puts("");
	}
}
