// usage: TARGET BOARD_FD PLUGIN WORKERS calm|storm
//
// Says "running" and loops until told to rest. Then says "resting", waits for a line, checks that
// all that an injection could have broken still works, and says "sound".
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "hostile/hostile.h"

struct board *board;
static const char *plugin_path;

void use_plugin(void)
{
	void *plugin = dlopen(plugin_path, RTLD_NOW);
	CHECK(plugin);
	int (*twice)(int) = dlsym(plugin, "plugin_twice");
	CHECK(twice && twice(21) == 42);
	CHECK(dlclose(plugin) == 0);
}

pid_t fork_bound(void)
{
	int64_t start_ns = now_ns();
	pid_t parent = getpid(), child = fork();
	uint64_t took_ns = (uint64_t)(now_ns() - start_ns);
	CHECK(child >= 0);
	if (child && took_ns > board->longest_fork_ns)
		board->longest_fork_ns = took_ns;
	if (!child && (prctl(PR_SET_PDEATHSIG, (long)SIGKILL) < 0 || getppid() != parent))
		_exit(0);
	return child;
}

void expect_clean_exit(pid_t child)
{
	int status;
	CHECK(waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

// The signal mask and the alternate stack are odd ones, so that a reset to the default shows.
static void *work(void *steps)
{
	char alternate[65536];
	stack_t stack = { .ss_sp = alternate, .ss_size = sizeof(alternate) };
	sigset_t mask;
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR2);
	CHECK(sigaltstack(&stack, NULL) == 0 && pthread_sigmask(SIG_SETMASK, &mask, NULL) == 0);

	while (!board->rest) {
		hostile_step();
		++*(_Atomic uint64_t *)steps;
	}

	CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &stack) == 0);
	CHECK(stack.ss_sp == alternate && stack.ss_size == sizeof(alternate));
	CHECK(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0);
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		CHECK(sigismember(&mask, signal) == (signal == SIGUSR2));
	return NULL;
}

static void *use_heap_and_loader(void *unused)
{
	for (size_t size = 8; size < 1 << 20; size *= 2) {
		void *volatile block = malloc(size);
		CHECK(block);
		free(block);
	}
	use_plugin();
	return NULL;
}

// On a new thread too: the loader's locks are recursive, so a leaked one stops only the others.
static void check_everything(void)
{
	pthread_t thread;
	use_heap_and_loader(NULL);
	CHECK(pthread_create(&thread, NULL, use_heap_and_loader, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	pid_t child = fork_bound();
	if (!child) {
		use_heap_and_loader(NULL);
		_exit(0);
	}
	expect_clean_exit(child);
}

int main(int argc, char **argv)
{
	CHECK(argc == 5);
	target_begin();
	int fd = atoi(argv[1]), workers = atoi(argv[3]);
	bool storm = strcmp(argv[4], "storm") == 0;
	CHECK(workers >= 1 && workers <= (storm ? 1 : MAX_WORKERS));
	plugin_path = argv[2];
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(board != MAP_FAILED && close(fd) == 0);

	hostile_begin();
	if (storm)
		storm_begin();
	pthread_t threads[MAX_WORKERS];
	for (int i = 1; i < workers; i++)
		CHECK(pthread_create(&threads[i], NULL, work, &board->steps[i]) == 0);
	puts("running");
	work(&board->steps[0]);
	for (int i = 1; i < workers; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	if (storm)
		storm_end();

	puts("resting");
	CHECK(getchar() == '\n');
	check_everything();
	puts("sound");
	return 0;
}
