// usage: one_wait CALL DIRECTORY
//
// Its only thread waits in that call, once. When the input ends, a child ends every kind of wait.
// The thread checks the call's result and its signal mask, and says "sound". A call that the
// kernel lacks makes it say "unavailable".
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "target.h"

#define LONG_S 600
#define FUTEX_WAIT_CALL 455 // Linux 6.7

static struct shared {
	pthread_mutex_t mutex, inheriting;
	sem_t semaphore;
	_Atomic int over, condition;
} * shared;

static int peer, poller, timer, pipe_ends[2];
static int semaphores = -1, messages = -1, queue_of_posix = -1;
static sigset_t none, wake_signal;
static volatile sig_atomic_t handled;

static void on_signal(int signal)
{
	handled++;
}

static int open_lock_file(void)
{
	int fd = open("lock", O_RDWR | O_CREAT, 0600);
	CHECK(fd >= 0);
	return fd;
}

static int lock_whole(int fd)
{
	return fcntl(fd, F_SETLKW, &(struct flock){ .l_type = F_WRLCK });
}

static long available(long result)
{
	if (result < 0 && (errno == ENOSYS || errno == EPERM)) {
		puts("unavailable");
		exit(0);
	}
	return result;
}

static int wait_until_over(void)
{
	struct futex_waitv over = { .uaddr = (uintptr_t)&shared->over, .flags = FUTEX_32 };
	return available(syscall(SYS_futex_waitv, &over, 1, 0, NULL, 0)) == 0 || errno == EAGAIN;
}

static int wait_for_word(void)
{
	long mask = FUTEX_BITSET_MATCH_ANY;
	return !available(syscall(FUTEX_WAIT_CALL, &shared->over, 0L, mask, FUTEX_32, NULL, 0)) ||
	       errno == EAGAIN;
}

// The child moves it on to the mutex at once.
static int wait_to_be_requeued(void)
{
	return !syscall(SYS_futex, &shared->condition, FUTEX_WAIT_REQUEUE_PI, 0, NULL,
			&shared->inheriting);
}

static int sleep_until_signalled(struct timespec *left)
{
	CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
	int interrupted = nanosleep(&(struct timespec){ LONG_S }, left) < 0 && handled == 1;
	return sigprocmask(SIG_SETMASK, &wake_signal, NULL) == 0 && interrupted;
}

static int wait_to_tee(void)
{
	int copy[2];
	return pipe(copy) == 0 && tee(pipe_ends[0], copy[1], 1, 0) == 1;
}

// The last request is for input. Any before it completes at once.
static int wait_for_aio(long call, long count)
{
	aio_context_t context = 0;
	CHECK(available(syscall(SYS_io_setup, count, &context)) == 0);
	struct iocb requests[2];
	for (long i = 0; i < count; i++) {
		requests[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_POLL,
					     .aio_fildes = (uint32_t)peer,
					     .aio_buf = i == count - 1 ? POLLIN : POLLOUT };
		CHECK(syscall(SYS_io_submit, context, 1L, &(struct iocb *){ &requests[i] }) == 1);
	}
	struct io_event events[2];
	return syscall(call, context, count, count, events, NULL, NULL) == count;
}

static int wait_for_ring(int submits_too)
{
	struct io_uring_params ring = { 0 };
	int fd = (int)available(syscall(SYS_io_uring_setup, 1, &ring));
	char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	CHECK(queue != MAP_FAILED && request != MAP_FAILED);
	*request = (struct io_uring_sqe){ IORING_OP_POLL_ADD, .fd = peer, .poll_events = POLLIN };
	*(uint32_t *)(queue + ring.sq_off.tail) = 1;
	CHECK(submits_too || syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0L) == 1);
	return syscall(SYS_io_uring_enter, fd, submits_too, 1, IORING_ENTER_GETEVENTS, NULL, 0L) ==
	       submits_too;
}

// Returns whether the call gave what it should.
static int wait_in(const char *call)
{
	struct pollfd input = { peer, POLLIN };
	struct epoll_event event;
	fd_set readable;
	FD_ZERO(&readable);
	FD_SET(peer, &readable);
	char byte;
	struct signalfd_siginfo room;
	static const struct timespec read_only = { LONG_S };
#define WAIT(name, result)           \
	if (strcmp(call, name) == 0) \
	return result
	WAIT("poll", poll(&input, 1, LONG_S * 1000) == 1);
	WAIT("ppoll", ppoll(NULL, 0, NULL, &none) < 0 && handled == 1);
	WAIT("select", select(peer + 1, &readable, NULL, NULL, &(struct timeval){ LONG_S }) == 1);
	WAIT("epoll_wait", epoll_wait(poller, &event, 1, -1) == 1);
	WAIT("epoll_pwait", epoll_pwait(poller, &event, 1, -1, &wake_signal) == 1);
	WAIT("sigsuspend", sigsuspend(&none) < 0 && handled == 1);
	WAIT("sigtimedwait",
	     sigtimedwait(&wake_signal, NULL, &(struct timespec){ LONG_S }) == SIGUSR1);
	WAIT("recv", recv(peer, &byte, 1, 0) == 1);
	WAIT("pthread_mutex_lock", pthread_mutex_lock(&shared->mutex) == 0);
	WAIT("sem_wait", sem_wait(&shared->semaphore) == 0);
	WAIT("flock", flock(open_lock_file(), LOCK_EX) == 0);
	WAIT("fcntl", lock_whole(open_lock_file()) == 0);
	WAIT("open", open("fifo", O_RDONLY) >= 0);
	WAIT("ppoll_read_only", syscall(SYS_ppoll, &input, 1L, &read_only, NULL, 0L) == 1);
	WAIT("futex_waitv", wait_until_over());
	WAIT("futex_wait", wait_for_word());
	WAIT("futex_requeued", wait_to_be_requeued());
	WAIT("nanosleep", sleep_until_signalled(&(struct timespec){ 0 }));
	WAIT("nanosleep_read_only", sleep_until_signalled((struct timespec *)&read_only));
	WAIT("epoll_pwait2",
	     available(syscall(SYS_epoll_pwait2, poller, &event, 1, NULL, NULL)) == 1);
	WAIT("timerfd", read(timer, &room, sizeof(room)) == sizeof(uint64_t));
	WAIT("signalfd", read(signalfd(-1, &wake_signal, 0), &room, sizeof(room)) == sizeof(room));
	WAIT("tee", wait_to_tee());
	WAIT("vmsplice", vmsplice(pipe_ends[0], &(struct iovec){ &byte, 1 }, 1, 0) == 1);
	WAIT("ipc_semop", semop(semaphores, &(struct sembuf){ .sem_op = -1 }, 1) == 0);
	WAIT("ipc_msgrcv", msgrcv(messages, &room, 1, 0, 0) == 0);
	WAIT("ipc_mq_receive", mq_receive(queue_of_posix, &byte, 1, NULL) == 1);
	WAIT("io_getevents", wait_for_aio(SYS_io_getevents, 1));
	WAIT("io_getevents_of_two", wait_for_aio(SYS_io_getevents, 2));
	WAIT("io_pgetevents", wait_for_aio(SYS_io_pgetevents, 1));
	WAIT("io_uring_enter", wait_for_ring(0));
	WAIT("io_uring_enter_submitting", wait_for_ring(1));
	while (strcmp(call, "sched_yield") == 0 && !shared->over)
		sched_yield();
	return shared->over;
}

static void requeue(void)
{
	while (!syscall(SYS_futex, &shared->condition, FUTEX_CMP_REQUEUE_PI, 1, 1L,
			&shared->inheriting, 0))
		usleep(1000);
	puts("requeued");
}

static void hold_then_release(const char *call, int end)
{
	CHECK(pthread_mutex_lock(&shared->mutex) == 0);
	CHECK(pthread_mutex_lock(&shared->inheriting) == 0);
	CHECK(flock(open_lock_file(), LOCK_EX) == 0 && lock_whole(open_lock_file()) == 0);
	CHECK(write(end, "", 1) == 1);
	if (strcmp(call, "futex_requeued") == 0)
		requeue();
	while (getchar() != EOF)
		continue;
	shared->over = 1;
	syscall(SYS_futex, &shared->over, FUTEX_WAKE, 1);
	CHECK(kill(getppid(), SIGUSR1) == 0 && open("fifo", O_RDWR) >= 0);
	CHECK(pthread_mutex_unlock(&shared->mutex) == 0 && sem_post(&shared->semaphore) == 0);
	CHECK(pthread_mutex_unlock(&shared->inheriting) == 0 && write(pipe_ends[1], "", 1) == 1);
	CHECK(timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL) == 0);
	semop(semaphores, &(struct sembuf){ .sem_op = 1 }, 1);
	msgsnd(messages, &(long){ 1 }, 0, 0);
	mq_send(queue_of_posix, "", 1, 0);
	send(end, "", 1, MSG_NOSIGNAL);
}

// In a namespace of their own, they end with the process.
static void prepare_ipc(void)
{
	available(unshare(CLONE_NEWIPC));
	semaphores = (int)available(semget(IPC_PRIVATE, 1, 0600));
	messages = (int)available(msgget(IPC_PRIVATE, 0600));
	struct mq_attr sizes = { .mq_maxmsg = 1, .mq_msgsize = 1 };
	queue_of_posix = (int)available(mq_open("/queue", O_RDWR | O_CREAT, 0600, &sizes));
}

static void prepare(int ends[2])
{
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	pthread_mutexattr_t attributes;
	CHECK(shared != MAP_FAILED && pthread_mutexattr_init(&attributes) == 0);
	CHECK(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0);
	CHECK(pthread_mutex_init(&shared->mutex, &attributes) == 0);
	CHECK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
	CHECK(pthread_mutex_init(&shared->inheriting, &attributes) == 0);
	CHECK(pipe(pipe_ends) == 0 && (timer = timerfd_create(CLOCK_MONOTONIC, 0)) >= 0);
	CHECK(sem_init(&shared->semaphore, 1, 0) == 0 && mkfifo("fifo", 0600) == 0);

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	peer = ends[0];
	// With a timeout, the kernel does not restart a socket's calls.
	struct timeval timeout = { LONG_S };
	CHECK(setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0);
	poller = epoll_create1(0);
	CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, peer, &(struct epoll_event){ EPOLLIN }) == 0);

	sigemptyset(&none);
	sigemptyset(&wake_signal);
	sigaddset(&wake_signal, SIGUSR1);
	CHECK(sigprocmask(SIG_SETMASK, &wake_signal, NULL) == 0);
	CHECK(signal(SIGUSR1, on_signal) != SIG_ERR);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3 && chdir(argv[2]) == 0);
	target_begin();
	int ends[2];
	prepare(ends);
	if (strncmp(argv[1], "ipc_", 4) == 0)
		prepare_ipc();
	pid_t parent = getpid(), child = fork();
	CHECK(child >= 0);
	if (!child) {
		CHECK(prctl(PR_SET_PDEATHSIG, (long)SIGKILL) == 0 && getppid() == parent);
		hold_then_release(argv[1], ends[1]);
		_exit(0);
	}
	char byte;
	CHECK(read(peer, &byte, 1) == 1);
	puts("ready");
	CHECK(wait_in(argv[1]) && shared->over);

	sigset_t mask;
	CHECK(sigprocmask(SIG_SETMASK, NULL, &mask) == 0);
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		CHECK(sigismember(&mask, signal) == (signal == SIGUSR1));
	puts("sound");
	return 0;
}
