// A library with constructors and destructors of both kinds. Each makes or deletes a key, and
// checks that it comes in its turn.
#include <pthread.h>

#include "target.h"

void first(int argc, char **argv, char **environment), last(void);

static pthread_key_t keys[3];
static int count;

static void make(int turn)
{
	CHECK(count++ == turn && !pthread_key_create(&keys[turn], NULL));
}

static void unmake(int turn)
{
	CHECK(--count == turn && !pthread_key_delete(keys[turn]));
}

void first(int argc, char **argv, char **environment)
{
	CHECK(argc == 1 && !argv[1] && environment);
	make(0);
}

__attribute__((constructor(200))) static void second(int argc, char **argv)
{
	CHECK(argc == 1 && !argv[1]);
	make(1);
}

__attribute__((constructor(300))) static void third(void)
{
	make(2);
}

__attribute__((destructor(300))) static void undo_third(void)
{
	unmake(2);
}

__attribute__((destructor(200))) static void undo_second(void)
{
	unmake(1);
}

void last(void)
{
	unmake(0);
}
