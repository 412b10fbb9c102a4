// Waits for the test in a constructor, in main, in an exit handler and in a destructor.
#include "waits.h"

__attribute__((constructor)) static void construct(void)
{
	target_begin();
	wait_in("constructors");
}

static void pause_in_exit(void)
{
	wait_in("exiting");
}

__attribute__((destructor)) static void destruct(void)
{
	wait_in("exiting");
}

int main(void)
{
	atexit(pause_in_exit);
	wait_in("main");
	return 0;
}
