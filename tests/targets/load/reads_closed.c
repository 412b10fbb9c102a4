// Its main thread reads from a pipe. At a line of input, a second thread closes that descriptor
// under it and says "closed". When the input ends, the read gets its byte and it says "sound".
#include <pthread.h>
#include <unistd.h>

#include "target.h"

static int ends[2];

static void *close_then_write(void *unused)
{
	CHECK(getchar() == '\n' && close(ends[0]) == 0);
	puts("closed");
	CHECK(getchar() == EOF && write(ends[1], "", 1) == 1);
	return NULL;
}

int main(void)
{
	target_begin();
	pthread_t thread;
	CHECK(pipe(ends) == 0 && pthread_create(&thread, NULL, close_then_write, NULL) == 0);
	puts("ready");
	char byte;
	CHECK(read(ends[0], &byte, 1) == 1);
	puts("sound");
	return 0;
}
