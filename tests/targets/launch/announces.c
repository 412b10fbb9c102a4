// A library, or with MAIN a program, whose constructor says NAME, and what its environment holds.
#include <stdio.h>
#include <stdlib.h>

#ifndef NAME
#define NAME "a"
#endif

__attribute__((constructor)) static void announce(void)
{
	const char *word = getenv("WORD");
	dprintf(1, "%s %s\n", NAME, word ? word : "-");
}

__attribute__((destructor)) static void take_leave(void)
{
	dprintf(1, "~%s\n", NAME);
}

#ifdef MAIN
#include <errno.h>

int main(int argc, char **argv)
{
	dprintf(1, "main %s %s\n", program_invocation_short_name, argv[argc - 1]);
	return 0;
}
#endif
