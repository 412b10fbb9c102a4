// Sets up namespaces, TLS, keys and threads, and prints the truth of each as a line of JSON.
// Arguments: a plugin with dynamic TLS, and one with initial-exec TLS. With -DLONE it does without
// libpthread.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "waits.h"

#define NAMESPACES 3
#define KEYS 40 // A thread keeps the first 32 in its descriptor, and the rest apart.
#define STACK_SIZE (256 << 10)

static void *dynamic_plugins[NAMESPACES], *static_plugin;
static __thread int own_variable = 1;

static void *call(void *plugin, const char *name)
{
	void *(*function)(void) = dlsym(plugin, name);
	CHECK(function);
	return function();
}

static struct link_map *first_library(int space)
{
	struct link_map *map;
	CHECK(dlinfo(dynamic_plugins[space], RTLD_DI_LINKMAP, &map) == 0);
	while (map->l_prev)
		map = map->l_prev;
	return map;
}

static size_t module_of(void *handle)
{
	size_t module;
	CHECK(dlinfo(handle, RTLD_DI_TLS_MODID, &module) == 0);
	return module;
}

static void report_libraries(int space)
{
	Lmid_t id;
	CHECK(dlinfo(dynamic_plugins[space], RTLD_DI_LMID, &id) == 0);
	for (struct link_map *map = first_library(space); map; map = map->l_next)
		printf("{\"is\":\"library\",\"namespace\":%ld,\"path\":\"%s\",\"bias\":%lu,"
		       "\"module\":%zu}\n",
		       id, map->l_name, map->l_addr, module_of(map));
}

static void report_block(size_t module, const void *block)
{
	printf("{\"is\":\"block\",\"tid\":%ld,\"module\":%zu,\"address\":%lu}\n",
	       syscall(SYS_gettid), module, (unsigned long)block);
}

// Each thread touches the dynamic TLS of a different set of namespaces.
static void report_tls(long touched)
{
	report_block(module_of(first_library(0)), &own_variable);
	report_block(module_of(static_plugin), call(static_plugin, "plugin_tls"));
	for (int space = 0; space < NAMESPACES; space++) {
		if (touched >> space & 1)
			report_block(module_of(dynamic_plugins[space]),
				     call(dynamic_plugins[space], "plugin_tls"));
		for (struct link_map *map = first_library(space); map; map = map->l_next) {
			void *block = NULL;
			if (module_of(map) && dlinfo(map, RTLD_DI_TLS_DATA, &block) == 0 && block)
				report_block(module_of(map), block);
		}
	}
}

#ifndef LONE
static pthread_key_t keys[KEYS];
static sem_t reported;

static void forget_value(void *value)
{
}

static void report_thread(long number)
{
	char name[16];
	snprintf(name, sizeof(name), "reporter-%ld", number);
	prctl(PR_SET_NAME, name);
	report_tls(number);
	for (long i = number; number && i < KEYS; i += 7) {
		CHECK(pthread_setspecific(keys[i], (void *)(number << 16 | i)) == 0);
		printf("{\"is\":\"value\",\"tid\":%ld,\"key\":%u,\"value\":%ld}\n",
		       syscall(SYS_gettid), keys[i], number << 16 | i);
	}
	pthread_attr_t attributes;
	void *stack;
	size_t size;
	CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
	CHECK(pthread_attr_getstack(&attributes, &stack, &size) == 0);
	printf("{\"is\":\"thread\",\"tid\":%ld,\"pthread\":%lu,\"name\":\"%s\",\"low\":%lu,"
	       "\"high\":%lu,\"local\":%lu}\n",
	       syscall(SYS_gettid), pthread_self(), name, (unsigned long)stack,
	       (unsigned long)stack + size, (unsigned long)name);
}

static void *reporter(void *number)
{
	report_thread((long)number);
	sem_post(&reported);
	return sleep_for_ever(NULL);
}

static void start_threads(void)
{
	for (int i = 0; i < KEYS; i++) {
		CHECK(pthread_key_create(&keys[i], i % 2 ? forget_value : NULL) == 0);
		printf("{\"is\":\"key\",\"key\":%u,\"destructor\":%lu}\n", keys[i],
		       i % 2 ? (unsigned long)forget_value : 0);
	}
	// A value does not outlive its key, though it stays in memory and the number is reused.
	CHECK(pthread_setspecific(keys[0], keys) == 0 && pthread_key_delete(keys[0]) == 0);
	CHECK(pthread_key_create(&keys[0], NULL) == 0);

	sem_init(&reported, 0, 0);
	for (long number = 1; number <= 4; number++) {
		pthread_t thread;
		pthread_attr_t attributes;
		pthread_attr_init(&attributes);
		if (number == 2)
			pthread_attr_setstacksize(&attributes, STACK_SIZE);
		if (number == 3)
			pthread_attr_setguardsize(&attributes, 65536);
		if (number == 4)
			pthread_attr_setstack(&attributes,
					      mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
						   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
					      STACK_SIZE);
		CHECK(pthread_create(&thread, &attributes, reporter, (void *)number) == 0);
		sem_wait(&reported);
	}
	printf("{\"is\":\"routine\",\"address\":%lu}\n", (unsigned long)reporter);
	report_thread(0);
}
#endif

int main(int argc, char **argv)
{
	target_begin();
	CHECK(argc == 3 && (static_plugin = dlopen(argv[2], RTLD_NOW)));
	for (int space = 0; space < NAMESPACES; space++) {
		dynamic_plugins[space] =
			dlmopen(space ? LM_ID_NEWLM : LM_ID_BASE, argv[1], RTLD_NOW);
		CHECK(dynamic_plugins[space]);
		report_libraries(space);
	}
#ifdef LONE
	report_tls(5);
	printf("{\"is\":\"thread\",\"tid\":%d,\"pthread\":%lu}\n", getpid(),
	       (unsigned long)__builtin_thread_pointer());
#else
	start_threads();
#endif
	return echo();
}
