// A program with weak references that nothing satisfies. It answers a command on each line.
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "target.h"

__attribute__((weak)) int mark_begin(void), mark_end(void), getpid(void);
__attribute__((weak)) extern int mark_levels[2];

static int (*volatile in_data)(void) = mark_begin;
static int *volatile with_addend = &mark_levels[1];

// One test stands for both functions.
static void *annotate(void *unused)
{
	for (;;)
		if (mark_begin)
			CHECK(mark_begin() + mark_end() == 3);
	return NULL;
}

static void show(void)
{
	CHECK(getpid() > 0);
	if (dlsym(RTLD_DEFAULT, "mark_begin"))
		printf("found ");
	if (mark_begin && mark_begin() + mark_end() == 3)
		printf("code ");
	if (in_data && in_data() == 1)
		printf("pointer ");
	if (mark_levels && *with_addend == 7)
		printf("data ");
	puts("end");
}

int main(void)
{
	target_begin();
	puts("ready");
	pthread_t thread;
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		if (strcmp(line, "spin\n") == 0) {
			CHECK(pthread_create(&thread, NULL, annotate, NULL) == 0);
			puts("ok");
		} else if (strcmp(line, "linger\n") == 0 && mark_begin) {
			puts("tested");
			CHECK(fgets(line, sizeof(line), stdin));
			printf("%d\n", mark_begin());
		} else if (strcmp(line, "exit\n") == 0) {
			break;
		} else {
			show();
		}
	}
	return 0;
}
