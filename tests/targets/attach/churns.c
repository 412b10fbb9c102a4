// Loads, unloads, makes keys and starts threads without pause, and logs the life of each object.
//
//   churns PLUGIN PLUGIN PLUGIN PLUGIN
//
// After "ready" it prints the ids of its workers. "halt" ends them, and leaves each plugin loaded.
// "begin" starts a log. "end" prints it, and then an empty line, once everything that had begun has
// also ended. A line is: kind, name, detail, and the times before and after birth and death.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"
#include "target.h"

#define SERIAL_BITS 32

struct life {
	const char *kind;
	long name, namespace_id, module;
	long before_birth, after_birth, before_death, after_death;
};

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *log_stream;
static atomic_long last_serial;

static void record(struct life *life)
{
	life->after_death = now_ns();
	pthread_mutex_lock(&log_lock);
	if (log_stream)
		fprintf(log_stream, "%s %ld %ld %ld %ld %ld %ld %ld\n", life->kind, life->name,
			life->namespace_id, life->module, life->before_birth, life->after_birth,
			life->before_death, life->after_death);
	pthread_mutex_unlock(&log_lock);
}

// Its name is the address of a destructor that never runs, since the key never gets a value.
static pthread_key_t make_key(struct life *life)
{
	pthread_key_t key;
	*life = (struct life){ "key", ++last_serial, .before_birth = now_ns() };
	CHECK(pthread_key_create(&key, (void (*)(void *))life->name) == 0);
	life->after_birth = now_ns();
	return key;
}

static void delete_key(struct life *life, pthread_key_t key)
{
	life->before_death = now_ns();
	CHECK(pthread_key_delete(key) == 0);
	record(life);
}

// The path begins with the library's name, in binary: "/." is 1 and "//" is 0.
static void cycle_library(const char *plugin)
{
	struct life life = { "library", ++last_serial }, key_life;
	char path[4096];
	for (int bit = 0; bit < SERIAL_BITS; bit++)
		memcpy(path + 2 * bit, life.name >> (SERIAL_BITS - 1 - bit) & 1 ? "/." : "//", 3);
	snprintf(path + 2 * SERIAL_BITS, sizeof(path) - 2 * SERIAL_BITS, "%s", plugin);
	life.before_birth = now_ns();
	void *handle =
		life.name % 3 ? dlopen(path, RTLD_NOW) : dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
	life.after_birth = now_ns();
	CHECK(handle && *(int *)dlsym(handle, "plugin_constructed") == 1);
	CHECK(dlinfo(handle, RTLD_DI_LMID, &life.namespace_id) == 0);
	CHECK(dlinfo(handle, RTLD_DI_TLS_MODID, &life.module) == 0);
	delete_key(&key_life, make_key(&key_life));
	life.before_death = now_ns();
	CHECK(dlclose(handle) == 0);
	record(&life);
}

static void *live_briefly(void *context)
{
	struct life *life = context;
	life->after_birth = now_ns();
	life->name = syscall(SYS_gettid);
	life->before_death = now_ns();
	return life;
}

static void cycle_thread(const char *unused)
{
	struct life key_life;
	pthread_key_t key = make_key(&key_life);
	struct life life = { "thread", .before_birth = now_ns() };
	pthread_t thread;
	void *result;
	CHECK(pthread_create(&thread, NULL, live_briefly, &life) == 0);
	CHECK(pthread_join(thread, &result) == 0 && result == &life);
	record(&life);
	delete_key(&key_life, key);
}

static struct worker {
	void (*cycle)(const char *plugin);
	const char *plugin;
	pthread_t thread;
	atomic_long tid, cycles;
} workers[] = { { cycle_library }, { cycle_library }, { cycle_library },
		{ cycle_library }, { cycle_thread },  { cycle_thread } };

static atomic_bool halting;

#define WORKERS (sizeof(workers) / sizeof(workers[0]))

static void *work(void *context)
{
	struct worker *worker = context;
	for (worker->tid = syscall(SYS_gettid); !halting; worker->cycles++)
		worker->cycle(worker->plugin);
	CHECK(worker->cycle != cycle_library || dlopen(worker->plugin, RTLD_NOW));
	return NULL;
}

static void halt(void)
{
	halting = true;
	for (size_t i = 0; i < WORKERS; i++)
		CHECK(pthread_join(workers[i].thread, NULL) == 0);
	puts("ok");
}

static void await_cycles_in_progress(void)
{
	long seen[WORKERS];
	for (size_t i = 0; i < WORKERS; i++)
		seen[i] = workers[i].cycles;
	for (size_t i = 0; i < WORKERS; i++)
		while (workers[i].cycles == seen[i])
			usleep(100);
}

int main(int argc, char **argv)
{
	CHECK(argc == 5);
	target_begin();
	for (size_t i = 0; i < WORKERS; i++) {
		workers[i].plugin = argv[1 + i % 4];
		CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
	}
	await_cycles_in_progress();
	puts("ready");
	for (size_t i = 0; i < WORKERS; i++)
		printf("%ld%c", (long)workers[i].tid, i + 1 < WORKERS ? ' ' : '\n');
	char *text = NULL;
	size_t size = 0;
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		if (strcmp(line, "halt\n") == 0) {
			halt();
			continue;
		}
		bool begin = strcmp(line, "begin\n") == 0;
		if (!begin)
			await_cycles_in_progress();
		pthread_mutex_lock(&log_lock);
		if (log_stream)
			fclose(log_stream);
		log_stream = begin ? open_memstream(&text, &size) : NULL;
		pthread_mutex_unlock(&log_lock);
		puts(begin ? "ok" : text);
		if (!begin)
			free(text);
	}
	_Exit(0);
}
