// Does known I/O, waits for a lock, or makes known calls, as each line says; and answers "done".
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "target.h"

#define SITE __attribute__((noinline)) void
#define NO_TAIL_CALL __asm__ volatile("")

static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER, idle = PTHREAD_MUTEX_INITIALIZER;

SITE saves(int fd)
{
	for (int i = 0; i < 10; i++)
		CHECK(write(fd, "0123456789", 10) == 10);
}

SITE loads(int fd)
{
	char buffer[64];
	CHECK(pread(fd, buffer, 30, 0) == 30);
}

SITE sends_batch(void)
{
	int pair[2];
	char bytes[7] = "";
	struct iovec part = { bytes, sizeof(bytes) };
	struct mmsghdr batch[2] = { { { .msg_iov = &part, .msg_iovlen = 1 } },
				    { { .msg_iov = &part, .msg_iovlen = 1 } } };
	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	CHECK(sendmmsg(pair[0], batch, 2, 0) == 2 && recvmmsg(pair[1], batch, 1, 0, NULL) == 1);
	CHECK(!close(pair[0]) && !close(pair[1]));
}

// The second file takes the descriptor of the first, in a way that no hook sees.
static void use_files(void)
{
	int fd = open("first", O_RDWR | O_CREAT, 0600),
	    other = open("second", O_RDWR | O_CREAT, 0600);
	saves(fd);
	loads(fd);
	dup2(other, fd);
	saves(fd);
	saves(fd);
	close(fd);
	close(other);
}

static void *contends(void *unused)
{
	pthread_mutex_lock(&busy);
	pthread_mutex_unlock(&busy);
	return NULL;
}

static void use_locks(void)
{
	pthread_t thread;
	pthread_mutex_lock(&busy);
	CHECK(!pthread_create(&thread, NULL, contends, NULL));
	while (__atomic_load_n(&busy.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
	usleep(100000);
	pthread_mutex_unlock(&busy);
	pthread_join(thread, NULL);
	for (int i = 0; i < 1000; i++) {
		pthread_mutex_lock(&idle);
		pthread_mutex_unlock(&idle);
	}
}

SITE naps(void)
{
	usleep(2000);
	NO_TAIL_CALL;
}

SITE rests(void)
{
	for (int i = 0; i < 10; i++)
		naps();
}

int main(void)
{
	target_begin();
	puts("ready");
	for (char word[64]; scanf("%63s", word) == 1; puts("done")) {
		if (!strcmp(word, "io"))
			use_files();
		else if (!strcmp(word, "batch"))
			sends_batch();
		else if (!strcmp(word, "locks"))
			use_locks();
		else
			rests();
	}
}
