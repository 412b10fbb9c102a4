// usage: never_safe handler|callback|coroutine|short-stack|write|writes
//
// Its only thread says "ready", and waits where it cannot be borrowed: for a line, or until a large
// write to the error output has been read. It then says "safe", and waits for the input to end.
// With "writes" it goes on writing instead.
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "target.h"

#define STACK_SIZE 65536
#define ROOM_LEFT 512 // Less than any signal frame.

// Live data lies right below the stack, with no guard page between.
static struct {
	char data[STACK_SIZE], stack[STACK_SIZE];
} __attribute__((aligned(4096))) area;

static void await_line(void)
{
	char newline;
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &newline, 1) == 1);
}

static void on_signal(int signal)
{
	await_line();
}

static int on_library(struct dl_phdr_info *library, size_t size, void *context)
{
	await_line();
	return 1;
}

static void in_coroutine(void)
{
	ucontext_t caller, coroutine;
	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack = (stack_t){ .ss_sp = area.stack, .ss_size = STACK_SIZE };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, await_line, 0);
	CHECK(swapcontext(&caller, &coroutine) == 0);
}

static int finish(void)
{
	for (size_t i = 0; i < STACK_SIZE; i++)
		CHECK(!area.data[i]);
	puts("safe");
	while (getchar() != EOF)
		continue;
	return 0;
}

static __attribute__((noinline)) void use_up_stack(void)
{
	volatile char filler[(char *)__builtin_frame_address(0) - area.stack - ROOM_LEFT];
	filler[0] = 1;
	await_line();
	CHECK(filler[0] == 1);
}

static void *on_short_stack(void *main_thread)
{
	CHECK(pthread_join((pthread_t)main_thread, NULL) == 0);
	use_up_stack();
	exit(finish());
}

static void hand_over_to_short_stack(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstack(&attributes, area.stack, STACK_SIZE) == 0);
	CHECK(pthread_create(&thread, &attributes, on_short_stack, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_begin();
	if (strcmp(argv[1], "handler") == 0) {
		struct sigaction action = { .sa_handler = on_signal };
		CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
	} else if (strcmp(argv[1], "callback") == 0) {
		dl_iterate_phdr(on_library, NULL);
	} else if (strcmp(argv[1], "coroutine") == 0) {
		in_coroutine();
	} else if (strcmp(argv[1], "short-stack") == 0) {
		hand_over_to_short_stack();
	} else {
		puts("ready");
		do
			CHECK(write(STDERR_FILENO, &area, sizeof(area)) == sizeof(area));
		while (strcmp(argv[1], "writes") == 0);
	}
	return finish();
}
