// usage: sees_threads_made return|fault|deadlock
//
// When someone else calls its pthread_create, it says whether the caller holds the loader's lock,
// and then does as its argument says. For each line of input, a new thread uses the loader.
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define LOADER_STATE_WORDS 400 // The namespaces and the locks.

static __typeof__(&pthread_create) create;
static const long *loader_state;
static const char *fate;

static bool holds_loader(void)
{
	for (int i = 0; i < LOADER_STATE_WORDS; i++) {
		const pthread_mutex_t *mutex = (const pthread_mutex_t *)&loader_state[i];
		if (mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP &&
		    mutex->__data.__owner == syscall(SYS_gettid))
			return true;
	}
	return false;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
		   void *argument)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	CHECK(write(STDOUT_FILENO, holds_loader() ? "held\n" : "free\n", 5) == 5);
	if (strcmp(fate, "fault") == 0)
		__builtin_trap();
	while (strcmp(fate, "deadlock") == 0)
		pthread_mutex_lock(&mutex);
	return create(thread, attributes, routine, argument);
}

static void *use_loader(void *unused)
{
	return dlopen("libm.so.6", RTLD_NOW);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_begin();
	fate = argv[1];
	create = dlsym(RTLD_NEXT, "pthread_create");
	loader_state = dlsym(RTLD_DEFAULT, "_rtld_global");
	CHECK(create && loader_state);
	puts("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin); puts("ok")) {
		pthread_t thread;
		void *handle;
		CHECK(create(&thread, NULL, use_loader, NULL) == 0);
		CHECK(pthread_join(thread, &handle) == 0 && handle);
	}
}
