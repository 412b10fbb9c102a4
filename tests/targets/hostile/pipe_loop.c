// Blocks in large writes to a child, which checks that each byte comes once.
#include <unistd.h>

#include "hostile/hostile.h"

#define CYCLE 251
#define CHUNK 65536

static unsigned char stream[CYCLE * 1024];
static int ends[2];

static void drain(void)
{
	static unsigned char chunk[CHUNK];
	size_t position = 0;
	for (ssize_t size; (size = read(ends[0], chunk, sizeof(chunk))) > 0; usleep(200))
		for (ssize_t i = 0; i < size; i++)
			CHECK(chunk[i] == position++ % CYCLE);
}

void hostile_begin(void)
{
	for (size_t i = 0; i < sizeof(stream); i++)
		stream[i] = i % CYCLE;
	CHECK(pipe(ends) == 0);
	if (!fork_bound()) {
		close(ends[1]);
		drain();
		_exit(0);
	}
	close(ends[0]);
}

void hostile_step(void)
{
	for (size_t done = 0; done < sizeof(stream);) {
		ssize_t size = write(ends[1], stream + done, sizeof(stream) - done);
		CHECK(size > 0);
		done += size;
		board->short_transfers += done < sizeof(stream);
	}
}
