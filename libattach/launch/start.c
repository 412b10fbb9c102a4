// latt_process_start(): a new process, held before its first constructor.
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/launch/exec_catch.h"
#include "libattach/launch/gate.h"
#include "libattach/launch/privilege.h"

#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"
#define EXIT_PATIENCE_MS 1000

struct start {
	const char *const *argv;
	struct latt_start_opts opts;
	char path[PATH_MAX];
	pid_t pid;
	int line; // The child waits for a byte on it, and sends errno if its exec fails.
	int exec_errno;
	struct latt_process *process;
};

static bool is_program(const char *path)
{
	struct stat file;
	return access(path, X_OK) == 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

static struct latt_error *find_program(struct start *start)
{
	const char *name = start->argv[0], *directories = getenv("PATH");
	if (strchr(name, '/')) {
		if (snprintf(start->path, PATH_MAX, "%s", name) >= PATH_MAX)
			return error_create(LATT_ERROR_NOT_FOUND, "its path is too long; check it");
		return NULL;
	}
	directories = directories ? directories : DEFAULT_SEARCH_PATH;
	do {
		int length = (int)strcspn(directories, ":");
		if (snprintf(start->path, PATH_MAX, "%.*s/%s", length ? length : 1,
			     length ? directories : ".", name) < PATH_MAX &&
		    is_program(start->path))
			return NULL;
		directories += length;
	} while (*directories++);
	return error_create(LATT_ERROR_NOT_FOUND,
			    "there is no such command in PATH; check its name, or give its path");
}

static _Noreturn void be_child(const struct start *start, int line)
{
	close(start->line);
	if (start->opts.prepare)
		start->opts.prepare(start->opts.context);
	char byte = 0;
	ssize_t length = send(line, &byte, 1, MSG_NOSIGNAL);
	while (length == 1 && (length = read(line, &byte, 1)) < 0 && errno == EINTR)
		length = 1;
	if (length == 1) {
		execvp(start->path, (char *const *)start->argv);
		send(line, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

// Returns once the child has been prepared, and so has the directory and ids that it will run with.
static struct latt_error *make_child(struct start *start)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(errno, "cannot make a socket pair");
	start->line = ends[0];
	start->pid = fork();
	if (!start->pid)
		be_child(start, ends[1]);
	close_if_open(&ends[1]);
	if (start->pid < 0)
		return error_from_errno(errno, "cannot make a process");
	while (read(start->line, &(char){ 0 }, 1) < 0 && errno == EINTR)
		;
	return latt_process_open(start->pid, &start->process);
}

static void begin_exec(void *context)
{
	const struct start *start = context;
	send(start->line, "", 1, MSG_NOSIGNAL);
}

static bool exec_has_failed(void *context)
{
	struct start *start = context;
	recv(start->line, &start->exec_errno, sizeof(start->exec_errno), MSG_DONTWAIT);
	return start->exec_errno;
}

static void kill_child(void *context)
{
	const struct start *start = context;
	kill(start->pid, SIGKILL);
}

static struct latt_error *explain_exec_failure(int number)
{
	if (number == ENOENT)
		return error_create(LATT_ERROR_NOT_FOUND,
				    "its interpreter or loader is missing; install that");
	return error_create(number == EACCES ? LATT_ERROR_PERMISSION : LATT_ERROR_SYSTEM,
			    "%s; check that it is a program that you may run", strerror(number));
}

static struct latt_error *start_held(struct start *start)
{
	struct exec_catch request = { .gate.parent = getpid(),
				      .begin = begin_exec,
				      .has_failed = exec_has_failed,
				      .on_refusal = kill_child,
				      .context = start };
	TRY(opts_read(&(struct latt_opts){ sizeof(request.opts), start->opts.flags,
					   start->opts.timeout_ms },
		      LATT_ASSUME_SECCOMP_OK, &request.opts));
	TRY(find_program(start));
	TRY(make_child(start));
	TRY(privilege_check(start->process, start->path));
	request.tid = start->pid;
	start->process->hold_timeout_ms = request.opts.timeout_ms;
	struct latt_error *error = exec_catch(start->process, &request);
	free(request.exe);
	TRY(error);
	return request.ran ? gate_hold(start->process, NULL)
			   : explain_exec_failure(start->exec_errno);
}

// The loader has said on stderr what it lacks.
static struct latt_error *explain_early_end(const struct start *start, struct latt_error *error)
{
	siginfo_t info = { 0 };
	if (latt_error_code(error) != LATT_ERROR_NO_PROCESS || !start->process)
		return error;
	poll(&(struct pollfd){ start->process->pidfd, POLLIN, 0 }, 1, EXIT_PATIENCE_MS);
	waitid(P_PID, (id_t)start->pid, &info, WEXITED | WNOHANG | WNOWAIT);
	if (!info.si_pid)
		return error;
	latt_error_destroy(error);
	return error_create(LATT_ERROR_NO_PROCESS,
			    "it ended before its first constructor, with %s %d; try it by itself",
			    info.si_code == CLD_EXITED ? "status" : "signal", info.si_status);
}

struct latt_error *latt_process_start(const char *const *argv, const struct latt_start_opts *opts,
				      struct latt_process **ret)
{
	if (!argv || !*argv || !**argv)
		return error_create(LATT_ERROR_INVALID, "the command is empty; give one");
	struct start start = { argv, .line = -1 };
	TRY(opts_copy(opts, &start.opts, sizeof(start.opts)));
	struct latt_error *error = start_held(&start);
	close_if_open(&start.line);
	if (!error) {
		start.process->held = true;
		*ret = start.process;
		return NULL;
	}
	error = explain_early_end(&start, error);
	if (start.pid > 0)
		process_end_child(start.pid);
	latt_process_close(start.process);
	return error_wrap(error, "cannot run %s", *argv);
}

struct latt_error *latt_process_release(struct latt_process *process)
{
	if (!process->held)
		return error_create(
			LATT_ERROR_INVALID,
			"process %d is not held; release only what latt_process_start() "
			"gave, and only once",
			process->pid);
	TRY(gate_open(process, process->hold_timeout_ms, true));
	process->held = false;
	return NULL;
}
