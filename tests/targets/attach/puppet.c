// Does what each line of its input says, and answers with one line.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

#define ERRNO_MARK 4242

static long number(const char *text)
{
	return strtol(text, NULL, 0);
}

// Answers: handle, bias, namespace, TLS module.
static void describe(void *handle)
{
	if (!handle) {
		puts("failed");
		return;
	}
	const int *constructed = dlsym(handle, "plugin_constructed");
	CHECK(!constructed || *constructed == 1);
	Lmid_t id;
	size_t module;
	CHECK(dlinfo(handle, RTLD_DI_LMID, &id) == 0);
	CHECK(dlinfo(handle, RTLD_DI_TLS_MODID, &module) == 0);
	printf("%p %#lx %ld %zu\n", handle, ((struct link_map *)handle)->l_addr, id, module);
}

static void load(const char *path)
{
	describe(dlopen(path, RTLD_NOW));
}

static void load_apart(const char *path)
{
	describe(dlmopen(LM_ID_NEWLM, path, RTLD_NOW));
}

static void unload(const char *handle)
{
	CHECK(dlclose((void *)number(handle)) == 0);
	puts("ok");
}

// Loads and unloads more often than a watch has room for.
static void cycle(const char *path)
{
	for (int i = 0; i < 12000; i++) {
		void *handle = dlopen(path, RTLD_NOW);
		CHECK(handle && dlclose(handle) == 0);
	}
	puts("ok");
}

// Calls that do not go through our own imports.
static void *look_up(const char *name)
{
	return dlsym(RTLD_DEFAULT, name);
}

static void make_key(const char *how)
{
	__typeof__(&pthread_key_create) hidden = look_up("pthread_key_create");
	pthread_key_t key;
	errno = ERRNO_MARK;
	CHECK((*how ? hidden(&key, NULL) : pthread_key_create(&key, NULL)) == 0);
	CHECK(errno == ERRNO_MARK);
	printf("%u\n", key);
}

static void delete_key(const char *key)
{
	CHECK(pthread_key_delete(number(key)) == 0);
	puts("ok");
}

// Makes and deletes that many keys.
static void flood(const char *count)
{
	for (long left = number(count); left; left--) {
		pthread_key_t key;
		CHECK(pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0);
	}
	puts("ok");
}

struct worker {
	pthread_t thread;
	long tid;
	sem_t started, released;
};

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0)
		CHECK(errno == EINTR);
}

static void *work(void *context)
{
	struct worker *worker = context;
	worker->tid = syscall(SYS_gettid);
	sem_post(&worker->started);
	await(&worker->released);
	return worker;
}

// Answers: a handle for `join`, thread id, pthread, start routine. With the handle of a library in
// another namespace, it uses that namespace's libc.
static void start(const char *library)
{
	__typeof__(&pthread_create) create = pthread_create;
	if (*library)
		create = dlsym((void *)number(library), "pthread_create");
	struct worker *worker = calloc(1, sizeof(*worker));
	CHECK(worker && create(&worker->thread, NULL, work, worker) == 0);
	await(&worker->started);
	printf("%p %ld %#lx %p\n", (void *)worker, worker->tid, worker->thread, (void *)work);
}

static void end_worker(struct worker *worker, bool cancel)
{
	void *result;
	CHECK((cancel ? pthread_cancel(worker->thread) : sem_post(&worker->released)) == 0);
	CHECK(pthread_join(worker->thread, &result) == 0);
	CHECK(result == (cancel ? PTHREAD_CANCELED : worker));
	free(worker);
	puts("ok");
}

static void join(const char *worker)
{
	end_worker((void *)number(worker), false);
}

static void cancel(const char *worker)
{
	end_worker((void *)number(worker), true);
}

static int sleep_for_ever(void *started)
{
	*(volatile bool *)started = true;
	for (;;)
		syscall(SYS_pause);
	return 0;
}

// Answers with the id of a thread that glibc knows nothing of.
static void clone_thread(const char *unused)
{
	enum {
		STACK_SIZE = 65536
	};
	volatile bool started = false;
	char *stack = malloc(STACK_SIZE);
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
	int tid = clone(sleep_for_ever, stack + STACK_SIZE, flags, (void *)&started);
	CHECK(tid > 0);
	while (!started)
		sched_yield();
	printf("%d\n", tid);
}

// The child answers with its id and takes over. When it has ended, the parent gives its status.
static void split(const char *raw)
{
	pid_t child = *raw ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
	CHECK(child >= 0);
	if (child) {
		int status;
		CHECK(waitpid(child, &status, 0) == child);
		printf("%d\n", status);
	} else {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_PTRACER, -1L, 0L, 0L, 0L);
		printf("%ld\n", syscall(SYS_getpid));
	}
}

static void outlive_parent(const char *unused)
{
	prctl(PR_SET_PDEATHSIG, 0);
	puts("ok");
}

static void replace(const char *path)
{
	execl(path, path, NULL);
	CHECK(!"exec");
}

static void quit(const char *status)
{
	exit(number(status));
}

static void *write_to(void *address)
{
	*(volatile int *)address = 1;
	return NULL;
}

// With an argument it first makes itself private.
static void crash(const char *private)
{
	pthread_t thread;
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	prctl(PR_SET_DUMPABLE, !*private);
	CHECK(pthread_create(&thread, NULL, write_to, NULL) == 0);
	pthread_join(thread, NULL);
}

// Closes every descriptor above 2, and takes the lowest numbers for something else.
static void close_all(const char *unused)
{
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	for (int fd = 3; fd < 8; fd++)
		CHECK(open("/dev/null", O_RDONLY) == fd);
	puts("ok");
}

static void become(const char *user)
{
	CHECK(setgid(number(user)) == 0 && setuid(number(user)) == 0);
	puts("ok");
}

static void *obey(void *unused);

// This thread leaves by pthread_exit. With an argument, a new one carries on.
static void leave(const char *successor)
{
	pthread_t thread;
	CHECK(!*successor || pthread_create(&thread, NULL, obey, NULL) == 0);
	pthread_exit(NULL);
}

static volatile sig_atomic_t ticks;

static void on_tick(int signal)
{
	ticks = 1;
}

// Starts a timer of its own the first time, and answers after its next tick.
static void tick(const char *unused)
{
	static bool started;
	struct sigaction action = { .sa_handler = on_tick, .sa_flags = SA_RESTART };
	struct itimerval often = { { 0, 2000 }, { 0, 2000 } };
	if (!started)
		CHECK(sigaction(SIGALRM, &action, NULL) == 0 &&
		      setitimer(ITIMER_REAL, &often, NULL) == 0);
	started = true;
	for (ticks = 0; !ticks;)
		usleep(500);
	puts("ok");
}

static const struct {
	const char *name;
	void (*run)(const char *argument);
} commands[] = {
	{ "load", load },	  { "load_apart", load_apart },
	{ "unload", unload },	  { "key", make_key },
	{ "delete", delete_key }, { "flood", flood },
	{ "start", start },	  { "join", join },
	{ "cancel", cancel },	  { "fork", split },
	{ "exec", replace },	  { "exit", quit },
	{ "crash", crash },	  { "close_all", close_all },
	{ "become", become },	  { "leave", leave },
	{ "tick", tick },	  { "clone", clone_thread },
	{ "cycle", cycle },	  { "orphanable", outlive_parent },
};

static void *obey(void *unused)
{
	puts("ready");
	for (char line[4200]; fgets(line, sizeof(line), stdin);) {
		line[strcspn(line, "\n")] = '\0';
		char *argument = line;
		const char *name = strsep(&argument, " ");
		size_t i = 0;
		while (strcmp(commands[i].name, name) != 0)
			CHECK(++i < sizeof(commands) / sizeof(commands[0]));
		commands[i].run(argument ? argument : "");
	}
	exit(0);
}

int main(void)
{
	target_begin();
	obey(NULL);
}
