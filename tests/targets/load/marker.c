// A library to load. Its constructor uses the heap and TLS, and prints "loaded MARK".
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef MARK
#define MARK 0
#endif

static __thread char *volatile line;

__attribute__((constructor)) static void announce(void)
{
	line = malloc(2000);
	if (!line || write(STDOUT_FILENO, line, sprintf(line, "loaded %d\n", MARK)) < 0)
		abort();
	free(line);
}
