// The demo's program: two workers, a thread-local variable, a key, and a plugin that comes and
// goes. It knows nothing of lateattach.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define HALF_PERIOD_US 400000

static __thread volatile int orders_served;
static pthread_key_t basket;
static pthread_barrier_t all_started;

static void *serve(void *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_setspecific(basket, malloc(64));
	pthread_barrier_wait(&all_started);
	for (;;) {
		orders_served++;
		sleep(1);
	}
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fprintf(stderr, "usage: %s PLUGIN.so\n", argv[0]);
		return 2;
	}
	// Under Yama, only an ancestor may trace a process unless it names someone else: here our
	// parent, and so whatever else that starts.
	prctl(PR_SET_PTRACER, (long)getppid(), 0L, 0L, 0L);

	pthread_t thread;
	pthread_key_create(&basket, free);
	pthread_barrier_init(&all_started, NULL, 3);
	pthread_create(&thread, NULL, serve, "cashier");
	pthread_create(&thread, NULL, serve, "packer");
	pthread_barrier_wait(&all_started);
	puts("open");
	fflush(stdout);

	for (;;) {
		usleep(HALF_PERIOD_US);
		void *plugin = dlopen(argv[1], RTLD_NOW);
		if (!plugin) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}
		usleep(HALF_PERIOD_US);
		dlclose(plugin);
	}
}
