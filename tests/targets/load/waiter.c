// An idle program that needs nothing but libc. It says "ready", then answers each line with "ok".
//
//   check                    use the heap
//   chroot DIRECTORY
//   filter CALL BITS ACTION  add a seccomp filter; see filter_call()
//   dlopen LIBRARY           if built with WITH_DLOPEN
//   crash                    have a new thread write through a null pointer, if built with
//   WITH_THREADS
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "filter.h"

#ifdef WITH_THREADS
static void *crash(void *nowhere)
{
	*(volatile int *)nowhere = 1;
	return NULL;
}
#endif

static void obey(const char *line)
{
	char path[4096];
	unsigned int call, bits, action;
	if (sscanf(line, "chroot %4095s", path) == 1) {
		CHECK(chroot(path) == 0 && chdir("/") == 0);
	} else if (sscanf(line, "filter %u %u %u", &call, &bits, &action) == 3) {
		filter_call(call, bits, action);
#ifdef WITH_DLOPEN
	} else if (sscanf(line, "dlopen %4095s", path) == 1) {
		CHECK(dlopen(path, RTLD_NOW));
#endif
#ifdef WITH_THREADS
	} else if (strcmp(line, "crash\n") == 0) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, crash, NULL) == 0);
#endif
	} else {
		char *volatile copy = strdup(line);
		CHECK(copy && strcmp(copy, "check\n") == 0);
		free(copy);
	}
}

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[8192]; fgets(line, sizeof(line), stdin); puts("ok"))
		obey(line);
	CHECK(!ferror(stdin));
	return 0;
}
