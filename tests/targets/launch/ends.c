// Loads a library whose static destructor speaks, and ends in the way that its arguments name.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void take_leave(void)
{
	dprintf(1, "~static\n");
}

#ifdef LIBRARY
__attribute__((constructor)) static void begin(void)
{
	atexit(take_leave);
}
#else
static void *call_exit(void *unused)
{
	exit(0);
}

__attribute__((constructor)) static void begin(int argc, char **argv)
{
	atexit(take_leave);
	if (strcmp(argv[1], "constructor") == 0)
		exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc > 2 && !dlopen(argv[2], RTLD_NOW))
		return 1;
	if (strcmp(argv[1], "thread") == 0 && !pthread_create(&thread, NULL, call_exit, NULL))
		pthread_join(thread, NULL);
	return 0;
}
#endif
