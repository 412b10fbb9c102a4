// Loads its first argument, and each further one into a new namespace. It never makes a thread,
// unless built with IDLE_THREAD: that one touches no library.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "target.h"

int own = 3;
__thread int own_here;

#ifdef IDLE_THREAD
static void *idle(void *unused)
{
	for (;;)
		pause();
}
#endif

int main(int argc, char **argv)
{
	target_begin();
#ifndef NO_LOADING
	for (int i = 1; i < argc; i++) {
		void *library = dlmopen(i == 1 ? LM_ID_BASE : LM_ID_NEWLM, argv[i], RTLD_NOW);
		CHECK(library);
		((void (*)(int))dlsym(library, "plug"))(i * 10);
	}
#endif
#ifdef IDLE_THREAD
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
#endif
	own_here = 4;
	puts("ready");
	errno = EDOM;
	char byte;
	return (int)read(STDIN_FILENO, &byte, 1);
}
