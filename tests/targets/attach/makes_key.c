// A library whose DT_INIT function (-Wl,-init,first) and constructor each make a key.
#include <pthread.h>

int plugin_constructed;

void first(void);

void first(void)
{
	pthread_key_t key;
	plugin_constructed = pthread_key_create(&key, NULL) ? -1 : plugin_constructed + 2;
}

__attribute__((constructor)) static void second(void)
{
	pthread_key_t key;
	plugin_constructed = pthread_key_create(&key, NULL) ? -1 : plugin_constructed - 1;
}
