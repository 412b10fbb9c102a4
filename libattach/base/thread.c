#include "libattach/base/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "libattach/base/file.h"
#include "proto/macros.h"

struct latt_error *thread_create(void *(*start)(void *), void *argument, pthread_t *ret)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int error = pthread_create(ret, NULL, start, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error ? error_from_errno(error, "cannot start a thread") : NULL;
}

// The fourth field of loadavg begins with the number of threads that want a CPU.
bool thread_has_idle_cpu(void)
{
	char text[128];
	file_read_at(AT_FDCWD, text, sizeof(text), "/proc/loadavg");
	text[strcspn(text, "/")] = '\0';
	const char *busy = strrchr(text, ' ');
	cpu_set_t cpus;
	return busy && sched_getaffinity(0, sizeof(cpus), &cpus) == 0 &&
	       strtol(busy, NULL, 10) < CPU_COUNT(&cpus);
}

// Starting a thread costs about as much as this many small reads of /proc.
#define SMALLEST_SHARE 128
#define MAX_HELPERS 3

struct job {
	_Atomic size_t next;
	size_t count;
	void (*work)(void *context, size_t index);
	void *context;
};

static void *do_share(void *context)
{
	struct job *job = context;
	for (size_t index; (index = job->next++) < job->count;)
		job->work(job->context, index);
	return NULL;
}

void thread_share_out(size_t count, void (*work)(void *context, size_t index), void *context)
{
	struct job job = { 0, count, work, context };
	cpu_set_t cpus;
	size_t shares = count / SMALLEST_SHARE, started = 0;
	if (shares > 1 && sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
		shares = LESSER(shares, (size_t)CPU_COUNT(&cpus));
	pthread_t helpers[MAX_HELPERS];
	for (size_t i = 1; i < shares && i <= MAX_HELPERS; i++) {
		struct latt_error *error = thread_create(do_share, &job, &helpers[started]);
		started += !error;
		latt_error_destroy(error);
	}
	do_share(&job);
	while (started)
		pthread_join(helpers[--started], NULL);
}
