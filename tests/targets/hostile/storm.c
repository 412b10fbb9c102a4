// Fast signals for any hostile target.
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "hostile/hostile.h"

#define PERIOD_US 100
#define MAX_QUEUED 32

static struct tally {
	_Atomic int numbered_sent, numbered_seen, winch_sent, winch_seen;
	_Atomic bool over;
} * tally;

static pid_t sender;
static __thread bool is_the_worker;

static void on_signal(int signal, siginfo_t *info, void *context)
{
	CHECK(is_the_worker);
	if (signal == SIGALRM)
		return;
	CHECK(info->si_pid == sender);
	if (signal == SIGWINCH)
		tally->winch_seen++;
	else
		CHECK(info->si_value.sival_int == tally->numbered_seen++);
}

// SIGWINCH does not queue, so the next goes only when the last has come.
static void send_until_over(pid_t target)
{
	for (; !tally->over; usleep(PERIOD_US)) {
		union sigval number = { .sival_int = tally->numbered_sent };
		if (number.sival_int - tally->numbered_seen < MAX_QUEUED &&
		    sigqueue(target, SIGRTMIN, number) == 0)
			tally->numbered_sent++;
		if (tally->winch_seen == tally->winch_sent && kill(target, SIGWINCH) == 0)
			tally->winch_sent++;
	}
}

static void set_timer(long period_us)
{
	struct itimerval timer = { { 0, period_us }, { 0, period_us } };
	CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

void storm_begin(void)
{
	is_the_worker = true;
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	CHECK(tally != MAP_FAILED);

	sigset_t all, before;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	CHECK(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGWINCH, &action, NULL) == 0);
	// Some handlers run on the thread's own stack, and some on the alternate one.
	action.sa_flags |= SA_ONSTACK;
	CHECK(sigaction(SIGRTMIN, &action, NULL) == 0);

	pid_t target = getpid();
	sender = fork_bound();
	if (!sender) {
		send_until_over(target);
		_exit(0);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	set_timer(PERIOD_US);
}

void storm_end(void)
{
	set_timer(0);
	tally->over = true;
	expect_clean_exit(sender);
	CHECK(tally->numbered_seen == tally->numbered_sent);
	CHECK(tally->winch_seen == tally->winch_sent);
}
