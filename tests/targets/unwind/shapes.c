// For each line that it reads, calls getppid() at the end of a stack of that shape, and prints the
// return addresses that glibc's backtrace() finds there.
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "target.h"
#include "unwind/wrong.h"

#define APART __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("")
#define STACK_SIZE (256 << 10)

static bool asks_glibc;

APART static void leaf(void)
{
	void *frames[512];
	int count = asks_glibc ? backtrace(frames, 512) : 0;
	getppid();
	for (int i = 0; i < count; i++)
		printf("%p ", frames[i]);
	puts("");
}

APART static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	NO_TAIL_CALL;
}

APART static void keep(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

APART void realigned(size_t size, int a, int b, int c, int d, int e, int on_stack)
{
	_Alignas(256) char aligned[256];
	keep(aligned);
	keep(alloca(size));
	recurse(on_stack);
	NO_TAIL_CALL;
}

APART static void large(void)
{
	char array[1 << 20];
	keep(array);
	realigned(100, 0, 0, 0, 0, 0, 2);
	NO_TAIL_CALL;
}

static void *in_thread(void *unused)
{
	large();
	return NULL;
}

static void on_signal(int signal)
{
	recurse(3);
	NO_TAIL_CALL;
}

static int compare(const void *a, const void *b)
{
	recurse(1);
	return 0;
}

static void *new_stack(void)
{
	return mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void in_coroutine(void (*function)(void))
{
	ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = new_stack(), .ss_size = STACK_SIZE };
	there.uc_link = &here;
	makecontext(&there, function, 0);
	swapcontext(&here, &there);
	munmap(there.uc_stack.ss_sp, STACK_SIZE);
}

static void through_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	CHECK(plugin);
	((void (*)(void (*)(void)))dlsym(plugin, "call"))(leaf);
	dlclose(plugin);
}

static size_t lie;

static void through_lie(void)
{
	wrong_callers[lie](leaf);
}

int main(void)
{
	target_begin();
	sigaltstack(&(stack_t){ .ss_sp = new_stack(), .ss_size = STACK_SIZE }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	printf("%zu\n", WRONG_CALLER_COUNT);
	pthread_t thread;
	for (char line[4096]; scanf("%4095s", line) == 1;) {
		asks_glibc = !strchr(line, '=');
		if (!strcmp(line, "frames"))
			large();
		else if (!strcmp(line, "deep"))
			recurse(300);
		else if (!strcmp(line, "thread"))
			CHECK(!pthread_create(&thread, NULL, in_thread, NULL) &&
			      !pthread_join(thread, NULL));
		else if (!strcmp(line, "signal"))
			raise(SIGUSR1);
		else if (!strcmp(line, "hooked"))
			qsort(line, 2, 1, compare);
		else if (!strcmp(line, "coroutine"))
			in_coroutine(leaf);
		else if (sscanf(line, "lie=%zu", &lie) == 1)
			through_lie();
		else if (sscanf(line, "coroutine-lie=%zu", &lie) == 1)
			in_coroutine(through_lie);
		else
			through_plugin(line);
	}
}
