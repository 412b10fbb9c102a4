// Starts a thread for each argument, with that as its name.
#include <pthread.h>

#include "waits.h"

int main(int argc, char **argv)
{
	target_begin();
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 65536);
	for (int i = 1; i < argc; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, &attributes, sleep_for_ever, NULL) == 0);
		CHECK(pthread_setname_np(thread, argv[i]) == 0);
	}
	return echo();
}
