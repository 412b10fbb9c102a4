// Does each chore that its arguments name, or else each line of its input, and says "done". It is
// built without frame pointers.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/burn.h"
#include "target.h"

#define BURNER(name, ms)                      \
	APART static void *name(void *result) \
	{                                     \
		BURN(ms);                     \
		return result;                \
	}

BURNER(seventy, 350)
BURNER(twenty, 100)
BURNER(ten, 50)
BURNER(in_thread, 150)
BURNER(in_child, 150)
BURNER(in_leaf, 50)
BURNER(briefly, 5)

void with_wrong_rules(void *(*function)(void *));
__asm__(".text\n"
	".type with_wrong_rules, @function\n"
	"with_wrong_rules:\n"
	".cfi_startproc\n"
	"	push $0x1234\n" // The rules are not told, so this passes for the return address.
	"	call *%rdi\n"
	"	pop %rax\n"
	"	ret\n"
	".cfi_endproc\n"
	".size with_wrong_rules, . - with_wrong_rules\n");

static void run_thread(void *(*function)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
	pthread_join(thread, NULL);
}

static void run_child(void *(*function)(void *))
{
	pid_t child = fork();
	if (!child)
		_exit(function(NULL) != NULL);
	CHECK(waitpid(child, NULL, 0) == child);
}

static void run_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	CHECK(plugin);
	((int (*)(void))dlsym(plugin, "work"))();
	dlclose(plugin);
}

// As a JIT would have it: with a frame pointer, and no rules.
static void run_generated_code(void)
{
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"; // push, mov, call, pop, ret
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	CHECK(map);
	fprintf(map, "%p 8 stale\n%p 8 Shop::total (jit)\n", page, page);
	fclose(map);
	((void (*)(void *(*)(void *)))page)(in_leaf);
}

// A stop would make it fail with EINTR, or begin its wait again.
APART static void *blocked(void *unused)
{
	struct epoll_event event;
	epoll_wait(epoll_create1(0), &event, 1, -1);
	CHECK(!"woken");
	return unused;
}

// NOLINTNEXTLINE(misc-no-recursion)
APART static int descend(int levels)
{
	volatile char room[1024] = { 0 };
	return (levels ? descend(levels - 1) : in_leaf(NULL) != NULL) + room[0];
}

static void run(const char *chore)
{
	pthread_t thread;
	if (strcmp(chore, "shares") == 0)
		ten(twenty(seventy(NULL)));
	else if (strcmp(chore, "thread") == 0)
		run_thread(in_thread);
	else if (strcmp(chore, "brief") == 0)
		for (int i = 0; i < 100; i++)
			run_thread(briefly);
	else if (strcmp(chore, "brief-children") == 0)
		for (int i = 0; i < 100; i++)
			run_child(briefly);
	else if (strcmp(chore, "child") == 0)
		run_child(in_child);
	else if (strcmp(chore, "jit") == 0)
		run_generated_code();
	else if (strcmp(chore, "wrong") == 0)
		with_wrong_rules(in_leaf);
	else if (strcmp(chore, "deep") == 0)
		descend(200);
	else if (strcmp(chore, "block") == 0)
		CHECK(pthread_create(&thread, NULL, blocked, NULL) == 0);
	else if (strcmp(chore, "leaf") == 0)
		in_leaf(NULL);
	else
		run_plugin(chore);
	puts("done");
}

static void on_signal(int number)
{
	_exit(TARGET_CHECK_FAILED);
}

int main(int argc, char **argv)
{
	target_begin();
	for (int number = 1; number < NSIG; number++)
		if (number != SIGCHLD)
			signal(number, on_signal);
	for (int i = 1; i < argc; i++)
		run(argv[i]);
	if (argc > 1)
		return 0;
	puts("ready");
	for (char line[4096]; fgets(line, sizeof(line), stdin);)
		run(strtok(line, "\n"));
	return 0;
}
