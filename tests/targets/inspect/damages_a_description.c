// Overwrites one word of what libc tells libthread_db of its structures, and says a thread's
// handle.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "waits.h"

int main(int argc, char **argv)
{
	target_begin();
	CHECK(argc == 3);
	uint32_t *words = dlsym(RTLD_DEFAULT, argv[1]);
	if (!words)
		return puts("none") < 0;
	uint32_t *word = words + atoi(argv[2]);
	char *page = (char *)word - (uintptr_t)word % getpagesize();
	CHECK(mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) == 0);
	*word = 0x40000000;

	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
	errno = EDOM;
	printf("%#lx\n", thread);
	return echo();
}
