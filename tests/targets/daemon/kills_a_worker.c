// Preloaded into the hub. If the file $DOOM exists, it is removed, and the next worker is dead by
// the time that the hub hears of its start.
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
	__typeof__(&posix_spawn) next = dlsym(RTLD_NEXT, "posix_spawn");
	int error = next(pid, path, actions, attributes, argv, environment);
	const char *doom = getenv("DOOM");
	if (error || !doom || unlink(doom) < 0)
		return error;
	CHECK(kill(*pid, SIGKILL) == 0);
	CHECK(waitid(P_PID, (id_t)*pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) == 0);
	return 0;
}
