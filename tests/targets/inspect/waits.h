// How the targets that are only looked at wait for the test.
#pragma once

#include <string.h>
#include <unistd.h>

#include "target.h"

// Says `state`, and returns when the test sends a line.
static inline void wait_in(const char *state)
{
	char line[64];
	puts(state);
	fflush(stdout);
	CHECK(fgets(line, sizeof(line), stdin));
}

// Says "ready", then echoes its input.
static inline int echo(void)
{
	char line[64];
	puts("ready");
	while (fgets(line, sizeof(line), stdin))
		fputs(line, stdout);
	return 0;
}

static inline void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}
