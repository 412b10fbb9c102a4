// A thread in each kind of wait, in the function in_NAME. The main thread holds the locks. No wait
// ever ends, unless something disturbs it.
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "named.h"

#define HOUR_S 3600

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, robust, inheriting;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t joined;
static FILE *stream;

#define WAITER(name, ...)                                  \
	static KEPT void *in_##name(void *unused)          \
	{                                                  \
		__VA_ARGS__;                               \
		CHECK(!"the wait of " #name " has ended"); \
	}

static pthread_mutex_t beside = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int empty[2], full[2], sockets[2];
static char megabyte[1 << 20];

WAITER(mutex, pthread_mutex_lock(&plain))
WAITER(robust, pthread_mutex_lock(&robust))
WAITER(inheriting, pthread_mutex_lock(&inheriting))
WAITER(reader, pthread_rwlock_rdlock(&shared))
WAITER(writer, pthread_rwlock_wrlock(&shared))
WAITER(stream, fputs("never", stream))
WAITER(join, pthread_join(joined, NULL))
WAITER(condition, pthread_mutex_lock(&beside), pthread_cond_wait(&condition, &beside))
WAITER(semaphore, sem_wait(&semaphore))
WAITER(barrier, pthread_barrier_wait(&barrier))
WAITER(sleep, sleep(HOUR_S))
WAITER(pause, pause())
WAITER(read, char buffer[300]; (void)!read(empty[0], buffer, sizeof(buffer)))
WAITER(write, (void)!write(full[1], megabyte, sizeof(megabyte)))
WAITER(recv, char buffer[9000]; recv(sockets[0], buffer, sizeof(buffer), 0))
WAITER(epoll, struct epoll_event event; epoll_wait(epoll_create1(0), &event, 1, HOUR_S * 1000))

static void make_locks(void)
{
	pthread_mutexattr_t attributes;
	CHECK(pthread_mutexattr_init(&attributes) == 0);
	CHECK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
	CHECK(pthread_mutex_init(&inheriting, &attributes) == 0);
	CHECK(pthread_mutexattr_init(&attributes) == 0);
	CHECK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0);
	CHECK(pthread_mutex_init(&robust, &attributes) == 0);
	CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0 && sem_init(&semaphore, 0, 0) == 0);
	CHECK(stream = fopen("/dev/null", "w"));
}

#define START(name) start_named(#name, in_##name, NULL)

int main(void)
{
	target_begin();
	make_locks();
	const struct timeval hour = { HOUR_S };
	CHECK(pipe(empty) == 0 && pipe(full) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
	CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof(hour)) == 0);
	joined = START(pause);
	CHECK(!pthread_mutex_lock(&plain) && !pthread_mutex_lock(&robust));
	CHECK(!pthread_mutex_lock(&inheriting) && !pthread_rwlock_wrlock(&shared));
	flockfile(stream);
	START(mutex), START(robust), START(inheriting), START(reader), START(writer);
	START(stream), START(join), START(condition), START(semaphore), START(barrier);
	START(sleep), START(read), START(write), START(recv), START(epoll);
	return serve();
}
