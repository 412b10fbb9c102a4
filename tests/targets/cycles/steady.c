// As steady.py, for linking with an allocator. Threads run the hostile malloc loop in bursts.
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "hostile/hostile.h"

#define WORKERS 2
#define PAUSE_US 20000

static pthread_rwlock_t turn = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Atomic long steps;

static void *work(void *unused)
{
	for (;; usleep(PAUSE_US)) {
		CHECK(pthread_rwlock_rdlock(&turn) == 0);
		hostile_step();
		steps++;
		CHECK(pthread_rwlock_unlock(&turn) == 0);
	}
}

int main(void)
{
	target_begin();
	pthread_t thread;
	for (int i = 0; i < WORKERS; i++)
		CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
	puts("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin); printf("%ld\n", steps))
		CHECK((strcmp(line, "rest\n") ? pthread_rwlock_unlock
					      : pthread_rwlock_wrlock)(&turn) == 0);
	return 0;
}
