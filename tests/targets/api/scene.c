// Something for each command to find: TLS, a key, a variable, a probe point and a deadlock. With an
// argument it only allocates: ten blocks of 100 bytes, and one in another place.
#include <pthread.h>
#include <sys/sdt.h>

#include "target.h"

struct {
	int id;
	const char *customer;
} order = { 7, "text" };
__thread int visits = 1;
void *volatile block;

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both_hold;
static pthread_key_t key;

static void *cross(void *own)
{
	CHECK(pthread_setspecific(key, &order) == 0);
	pthread_mutex_lock(own);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&locks[own == locks]);
	return NULL;
}

static __attribute__((noinline)) void allocate(void)
{
	for (int i = 0; i < 10; i++)
		block = malloc(100);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		allocate();
		block = malloc(24);
		return 0;
	}
	target_begin();
	CHECK(pthread_key_create(&key, free) == 0);
	CHECK(pthread_barrier_init(&both_hold, NULL, 2) == 0);
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, cross, &locks[i]) == 0);
	DTRACE_PROBE1(scene, ready, order.id);
	puts("ready");
	return getchar() != EOF;
}
