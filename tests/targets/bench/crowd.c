// usage: crowd THREADS LIBRARY...
//
// Loads the libraries, and waits with that many threads, each with TLS and a key's value.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "target.h"

#define STACK_SIZE 131072

static pthread_barrier_t all_started;
static pthread_key_t key;
static __thread int mine;

static void *idle(void *unused)
{
	CHECK(pthread_setspecific(key, &mine) == 0);
	pthread_barrier_wait(&all_started);
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	CHECK(argc >= 2);
	target_begin();
	for (int i = 2; i < argc; i++)
		CHECK(dlopen(argv[i], RTLD_NOW));

	int threads = atoi(argv[1]);
	pthread_t thread;
	pthread_attr_t attributes;
	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0);
	CHECK(pthread_key_create(&key, NULL) == 0);
	CHECK(pthread_barrier_init(&all_started, NULL, threads) == 0);
	for (int i = 1; i < threads; i++)
		CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
	pthread_barrier_wait(&all_started);
	puts("ready");
	while (getchar() != EOF)
		continue;
	return 0;
}
