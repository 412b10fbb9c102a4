// Starts a thread behind libc's back, and says its id.
#include <sched.h>
#include <sys/syscall.h>

#include "waits.h"

static int idle(void *unused)
{
	for (;;)
		syscall(SYS_pause);
	return 0;
}

int main(void)
{
	static char stack[65536] __attribute__((aligned(16)));
	target_begin();
	printf("%d\n",
	       clone(idle, stack + sizeof(stack),
		     CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL));
	return echo();
}
