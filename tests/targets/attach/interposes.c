// For LD_PRELOAD: it prints MARK whenever a key is made, and only then looks up who is next.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#ifndef MARK
#define MARK 0
#endif

int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
	printf("%d\n", MARK);
	__typeof__(&pthread_key_create) next = dlsym(RTLD_NEXT, "pthread_key_create");
	return next(key, destructor);
}
