// usage: waiters KIND...
//
// Starts a thread of each kind and says "ready". After a line it ends their waits, checks that each
// call had its usual result, and says "sound".
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define MAX_THREADS 128

static int wake[2], full[2];
static char megabyte[1 << 20];
static volatile int over;
static sem_t semaphore;
static int writers, cleaned;

static void *reads(void *unused)
{
	char byte;
	errno = EBADMSG;
	CHECK(read(wake[0], &byte, 1) == 0 && errno == EBADMSG);
	return NULL;
}

static void *waits(void *unused)
{
	CHECK(sem_wait(&semaphore) == 0);
	return NULL;
}

static void *polls(void *unused)
{
	struct epoll_event event = { EPOLLIN };
	int fd = epoll_create1(0);
	CHECK(epoll_ctl(fd, EPOLL_CTL_ADD, wake[0], &event) == 0);
	CHECK(epoll_wait(fd, &event, 1, INT_MAX) == 1);
	return NULL;
}

static void *sleeps(void *unused)
{
	nanosleep(&(struct timespec){ 1000 }, NULL);
	CHECK(over);
	return NULL;
}

static void *spins(void *unused)
{
	fesetround(FE_UPWARD);
	while (!over)
		;
	CHECK(fegetround() == FE_UPWARD);
	return NULL;
}

static void *writes(void *unused)
{
	CHECK(write(full[1], megabyte, sizeof(megabyte)) == sizeof(megabyte));
	return NULL;
}

static void clean_up(int *unused)
{
	cleaned++;
}

// With -fexceptions the clean-up runs only if the unwinder gets as far as this frame.
static void *is_cancelled(void *unused)
{
	int guard __attribute__((cleanup(clean_up))) = 0;
	reads(NULL);
	return NULL;
}

static int raw(void *unused)
{
	for (;;)
		syscall(SYS_pause);
	return 0;
}

static void *clones(void *unused)
{
	static char stack[65536];
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
	CHECK(clone(raw, stack + sizeof(stack), flags, NULL) > 0);
	return reads(NULL);
}

static void do_nothing(int signal)
{
}

static const struct {
	const char *name;
	void *(*run)(void *);
} kinds[] = { { "reads", reads },   { "waits", waits },		  { "polls", polls },
	      { "sleeps", sleeps }, { "spins", spins },		  { "writes", writes },
	      { "clones", clones }, { "cancelled", is_cancelled } };

int main(int argc, char **argv)
{
	target_begin();
	CHECK(argc <= MAX_THREADS && pipe(wake) == 0 && pipe(full) == 0);
	CHECK(sem_init(&semaphore, 0, 0) == 0 && signal(SIGUSR1, do_nothing) != SIG_ERR);
	pthread_t threads[MAX_THREADS];
	pthread_attr_t small;
	CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 64 << 10));
	int to_clean = 0;
	for (int i = 1; i < argc; i++) {
		size_t kind = 0;
		while (strcmp(kinds[kind].name, argv[i]) != 0)
			kind++;
		writers += kinds[kind].run == writes;
		to_clean += kinds[kind].run == is_cancelled;
		CHECK(pthread_create(&threads[i], &small, kinds[kind].run, NULL) == 0);
		CHECK(pthread_setname_np(threads[i], argv[i]) == 0);
	}
	puts("ready");
	CHECK(getchar() == '\n');

	over = 1;
	close(wake[1]);
	for (size_t left = writers * sizeof(megabyte); left;)
		left -= read(full[0], megabyte, sizeof(megabyte));
	for (int i = 1; i < argc; i++)
		sem_post(&semaphore);
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "sleeps") == 0)
			pthread_kill(threads[i], SIGUSR1);
		CHECK(pthread_join(threads[i], NULL) == 0);
	}
	CHECK(cleaned == to_clean);
	puts("sound");
	return 0;
}
