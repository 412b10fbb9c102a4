// A process whose thread and key have the symbols that C++ and Rust would give them.
#include <pthread.h>

#include "inspect/waits.h"

void *serve(void *unused) __asm__("_ZN4shop7Cashier5serveEPv");
void *pack(void *unused) __asm__("_RNvNtCs1234_4shop6packer4pack");
void *damaged(void *unused) __asm__("_ZN4shop99short");
void forget(void *value) __asm__("_ZN4shop5cache6forget17h0123456789abcdefE");

void *serve(void *unused)
{
	return sleep_for_ever(serve);
}

void *pack(void *unused)
{
	return sleep_for_ever(pack);
}

void *damaged(void *unused)
{
	return sleep_for_ever(damaged);
}

void forget(void *value)
{
	free(value);
}

int main(void)
{
	target_begin();
	pthread_key_t key;
	pthread_t thread;
	CHECK(pthread_key_create(&key, forget) == 0);
	CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
	CHECK(pthread_create(&thread, NULL, pack, NULL) == 0);
	CHECK(pthread_create(&thread, NULL, damaged, NULL) == 0);
	return echo();
}
