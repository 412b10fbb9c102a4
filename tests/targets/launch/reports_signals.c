// Says each signal that it gets, with its value.
#include <signal.h>
#include <stdio.h>

int main(void)
{
	sigset_t all;
	sigfillset(&all);
	sigdelset(&all, SIGTERM);
	sigprocmask(SIG_BLOCK, &all, NULL);
	dprintf(1, "ready\n");
	for (siginfo_t info;;)
		if (sigwaitinfo(&all, &info) > 0)
			dprintf(1, "%d %d\n", info.si_signo,
				info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
}
