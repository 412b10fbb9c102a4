// A library that makes a key in its own namespace's libc, and gives it a value.
#include <pthread.h>

void plugin_forget(void *value)
{
}

__attribute__((constructor)) static void make_key(void)
{
	pthread_key_t key;
	if (pthread_key_create(&key, plugin_forget) == 0)
		pthread_setspecific(key, (void *)0x1234);
}
