// Imports each kind of thing from provider.c. It says "ready", then answers each line with "ok".
//
//   call                      use every import that is still lazy
//   change                    point `hook` at a function of its own
//   local|deep|apart LIBRARY  dlopen, dlopen with RTLD_DEEPBIND, or dlmopen; all lazily
//   run                       call run() in the last of those
//   global LIBRARY            dlopen with RTLD_GLOBAL
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "target.h"

extern int shared_count;
extern __thread int shared_local;
int called_early(void), called_late(void);
int shop_open(int hour) __asm__("_ZN4shop4openEi");
__attribute__((weak)) int nowhere(void);

int (*volatile hook)(void) = called_early;

static int stand_in(void)
{
	return 1;
}

static void obey(const char *line)
{
	static void *last;
	char path[4096];
	pthread_key_t key;
	if (strcmp(line, "call\n") == 0)
		CHECK(called_late() && shop_open(9) && pthread_key_create(&key, NULL) == 0);
	else if (strcmp(line, "change\n") == 0)
		hook = stand_in;
	else if (sscanf(line, "local %4095s", path) == 1)
		CHECK((last = dlopen(path, RTLD_LAZY)));
	else if (sscanf(line, "global %4095s", path) == 1)
		CHECK(dlopen(path, RTLD_LAZY | RTLD_GLOBAL));
	else if (sscanf(line, "deep %4095s", path) == 1)
		CHECK((last = dlopen(path, RTLD_LAZY | RTLD_DEEPBIND)));
	else if (sscanf(line, "apart %4095s", path) == 1)
		CHECK((last = dlmopen(LM_ID_NEWLM, path, RTLD_LAZY)));
	else
		CHECK(last && ((int (*)(void))dlsym(last, "run"))());
}

int main(void)
{
	target_begin();
	CHECK(called_early() == shared_count + shared_local && !nowhere);
	puts("ready");
	for (char line[8192]; fgets(line, sizeof(line), stdin); puts("ok"))
		obey(line);
	return 0;
}
