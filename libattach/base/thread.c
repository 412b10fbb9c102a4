#include "libattach/base/thread.h"

#include <signal.h>

struct latt_error *thread_create(void *(*start)(void *), void *argument, pthread_t *ret)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int error = pthread_create(ret, NULL, start, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error ? error_from_errno(error, "cannot start a thread") : NULL;
}
