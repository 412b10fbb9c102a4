// usage: hops THREADS LIBRARY...
//
// Loads builds of hop.c, and starts threads that each pause below the next one in turn.
#include <dlfcn.h>

#include "named.h"

#define STACK_SIZE 131072

static void rest(void)
{
	for (;;)
		pause();
}

static void *begin(void *library)
{
	void (*hop)(void (*)(void)) = dlsym(library, "hop");
	hop(rest);
	STAY();
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	target_begin();
	int count = argc - 2;
	void *libraries[count];
	for (int i = 0; i < count; i++)
		CHECK(libraries[i] = dlopen(argv[2 + i], RTLD_NOW));
	pthread_t thread;
	pthread_attr_t attributes;
	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0);
	for (int i = 0; i < atoi(argv[1]); i++)
		CHECK(pthread_create(&thread, &attributes, begin, libraries[i % count]) == 0);
	return serve();
}
