#include "libattach/base/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "libattach/base/file.h"
#include "proto/macros.h"

static int start_with(const pthread_attr_t *attributes, void *(*start)(void *), void *argument,
		      pthread_t *ret)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int error = pthread_create(ret, attributes, start, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

int thread_start(void *(*start)(void *), void *argument, pthread_t *ret)
{
	return start_with(NULL, start, argument, ret);
}

// The kernel may put a new thread on its parent's CPU, and leave the two there for milliseconds
// while another is idle. A seccomp filter may forbid choosing.
int thread_start_apart(void *(*start)(void *), void *argument, pthread_t *ret)
{
	cpu_set_t all;
	pthread_attr_t attributes;
	int own = sched_getcpu();
	if (own < 0 || prctl(PR_GET_SECCOMP) || sched_getaffinity(0, sizeof(all), &all) ||
	    CPU_COUNT(&all) < 2 || pthread_attr_init(&attributes))
		return thread_start(start, argument, ret);
	cpu_set_t others = all;
	CPU_CLR(own, &others);
	int error = pthread_attr_setaffinity_np(&attributes, sizeof(others), &others)
			    ?: start_with(&attributes, start, argument, ret);
	pthread_attr_destroy(&attributes);
	if (error)
		return thread_start(start, argument, ret);
	pthread_setaffinity_np(*ret, sizeof(all), &all);
	return 0;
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
#define SMALLEST_SHARE 64

static void *do_share(void *context)
{
	struct thread_job *job = context;
	for (size_t index; (index = job->next++) < job->count;)
		job->work(job->context, index);
	return NULL;
}

void thread_job_start(struct thread_job *job)
{
	cpu_set_t cpus;
	size_t shares = job->count * (1 + job->extra_reads) / SMALLEST_SHARE;
	if (shares > 1 && sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
		shares = LESSER(shares, (size_t)CPU_COUNT(&cpus));
	for (size_t i = 1; i < shares && i <= ARRAY_SIZE(job->helpers); i++)
		job->started += thread_start_apart(do_share, job, &job->helpers[job->started]) == 0;
}

void thread_job_finish(struct thread_job *job)
{
	do_share(job);
	while (job->started)
		pthread_join(job->helpers[--job->started], NULL);
}
