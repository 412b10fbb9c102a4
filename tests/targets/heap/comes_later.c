// For each line that it reads, calls enter() of a library ten times, and answers "done".
//
//   PATH             loads that library afresh, and first waits until the function has a probe
//   child            in a new program, which waits likewise
//   unprobed child   in one that only gives a probe time to come
#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

#define TRAP 0xcc

typedef void function(void);

static function *load(const char *path, int wants_probe)
{
	static void *library;
	if (library)
		dlclose(library);
	CHECK((library = dlopen(path, RTLD_NOW)));
	const volatile unsigned char *code = dlsym(library, "enter");
	while (wants_probe && *code != TRAP)
		usleep(1000);
	usleep(wants_probe ? 50000 : 200000); // The trap is written just before the probe is whole.
	return (function *)code;
}

#define CALLER(name)                                                \
	__attribute__((noinline)) static void name(function *enter) \
	{                                                           \
		for (int i = 0; i < 10; i++)                        \
			enter();                                    \
	}

CALLER(in_parent)
CALLER(in_child)

int main(int argc, char **argv)
{
	target_begin();
	if (argc > 1) {
		in_child(load(argv[1], strcmp(argv[2], "child") == 0));
		return 0;
	}
	puts("ready");
	for (char line[4096], path[4096] = ""; fgets(line, sizeof(line), stdin); puts("done")) {
		line[strcspn(line, "\n")] = '\0';
		if (*line == '/') {
			in_parent(load(memcpy(path, line, sizeof(path)), 1));
			continue;
		}
		int status;
		pid_t child = fork();
		if (!child)
			_exit(execl("/proc/self/exe", argv[0], path, line, NULL));
		CHECK(waitpid(child, &status, 0) == child && !status);
	}
}
