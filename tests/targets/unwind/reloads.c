// Two threads load, call and unload the plugin that is its argument. It answers each line.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "target.h"

static void work(void)
{
	for (volatile int i = 0; i < 20000; i++)
		;
}

static void *reload(void *path)
{
	for (;;) {
		void *plugin = dlopen(path, RTLD_NOW);
		CHECK(plugin);
		((void (*)(void (*)(void)))dlsym(plugin, "call"))(work);
		dlclose(plugin);
	}
}

int main(int argc, char **argv)
{
	target_begin();
	pthread_t thread;
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&thread, NULL, reload, argv[1]));
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	puts("ready");
	for (char line[64]; fgets(line, sizeof(line), stdin);)
		puts("alive");
}
