#include "cli/nodes/child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/launch.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define READ_SIZE 65536
#define GRACE_MS 1000 // For a launcher to tell its nodes.

static void become_child(pid_t parent, int input, int output, int errors)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent || dup2(input, STDIN_FILENO) < 0 ||
	    dup2(output, STDOUT_FILENO) < 0 || dup2(errors, STDERR_FILENO) < 0)
		_exit(EXIT_FAILED);
}

pid_t child_fork(struct child *ret)
{
	int input[2], output[2], errors[2];
	pid_t parent = getpid(), pid = -1;
	signal(SIGCHLD, SIG_DFL); // Were it ignored, the status would be lost.
	if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 ||
	    pipe2(errors, O_CLOEXEC) < 0 || (pid = fork()) < 0)
		exit(FAIL(EXIT_FAILED, "cannot start a process: %s; raise our limits with ulimit",
			  strerror(errno)));
	const int theirs[] = { input[0], output[1], errors[1] };
	const int ours[] = { input[1], output[0], errors[0] };
	if (!pid)
		become_child(parent, input[0], output[1], errors[1]);
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
		close(theirs[i]);
		if (pid)
			fcntl(ours[i], F_SETFL, O_NONBLOCK);
		else
			close(ours[i]);
	}
	*ret = (struct child){ pid, input[1], output[0], errors[0] };
	return pid;
}

void child_start(char *const *words, struct child *ret)
{
	if (child_fork(ret))
		return;
	launch_restore_inheritance(NULL);
	execvp(*words, words);
	dprintf(STDERR_FILENO, "%s: %s\n", *words, strerror(errno));
	_exit(STATUS_NOT_FOUND);
}

static void close_pipe(int *fd)
{
	close_if_open(fd);
	*fd = -1;
}

size_t child_read(int *fd, struct buffer *ret)
{
	char bytes[READ_SIZE];
	ssize_t size = *fd < 0 ? 0 : read(*fd, bytes, sizeof(bytes));
	if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
		close_pipe(fd);
	if (size <= 0)
		return 0;
	buffer_append(ret, bytes, (size_t)size);
	if (ret->failed)
		message_out_of_memory();
	return (size_t)size;
}

void child_hang_up(struct child *child)
{
	close_pipe(&child->output);
	close_pipe(&child->errors);
}

static bool exits_within(int pidfd, int64_t ms)
{
	return poll(&(struct pollfd){ pidfd, POLLIN }, 1, (int)LESSER(ms, INT32_MAX)) > 0;
}

int child_finish(struct child *child, int64_t patience_ms)
{
	close_pipe(&child->input);
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
	if (!exits_within(pidfd, patience_ms)) {
		kill(-child->pid, SIGTERM);
		exits_within(pidfd, GRACE_MS);
		kill(-child->pid, SIGKILL);
		kill(child->pid, SIGKILL); // It may have no group yet.
	}
	child_hang_up(child);
	int status = 0;
	waitpid(child->pid, &status, 0);
	child->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}
