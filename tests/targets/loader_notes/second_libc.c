// Prints what the opener meets in a namespace of its own. With a second argument, it then loads
// that with RTLD_GLOBAL.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "target.h"

static void *opener;

static void *load(void *path)
{
	return opener = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
}

static int call(const char *name, const void *argument)
{
	int (*function)(const void *, int) = dlsym(opener, name);
	return function(argument, RTLD_NOW | RTLD_GLOBAL);
}

int main(int argc, char **argv)
{
	target_begin();
	pthread_key_t key;
	pthread_t thread;
	CHECK(pthread_key_create(&key, NULL) == 0);
	CHECK(!pthread_create(&thread, NULL, load, argv[1]) && !pthread_join(thread, NULL) &&
	      opener);
	printf("keys %u and %d\n", key, call("makes_key", NULL));
	puts(call("has_locale", NULL) ? "locale" : "no locale");
	puts(call("lists", (void *)getauxval(AT_PHDR)) ? "program listed" : "program not listed");
	if (argc > 2)
		puts(call("opens", argv[2]) ? "global" : "refused");
	return 0;
}
