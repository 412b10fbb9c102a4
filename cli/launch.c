#include "cli/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <lateattach/lateattach.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/progress.h"
#include "proto/macros.h"

// With every real-time signal. The rest report our own faults, or cannot be caught.
static const int passed_on[] = { SIGHUP,    SIGINT,  SIGQUIT, SIGABRT,	SIGUSR1, SIGUSR2,
				 SIGALRM,   SIGTERM, SIGCONT, SIGTSTP,	SIGURG,	 SIGXCPU,
				 SIGVTALRM, SIGPROF, SIGIO,   SIGWINCH, SIGPWR };

static struct {
	struct rlimit descriptors;
	struct {
		int number;
		struct sigaction action;
	} signals[3];
} inherited = { .signals = { { SIGPIPE }, { SIGXFSZ }, { SIGCHLD } } };

static struct latt_process *process;
static pid_t pid;
static bool released;
static int interrupts = -1;

void launch_note_inheritance(void)
{
	getrlimit(RLIMIT_NOFILE, &inherited.descriptors);
	FOR_EACH (each, inherited.signals, ARRAY_SIZE(inherited.signals))
		sigaction(each->number, NULL, &each->action);
}

void launch_restore_inheritance(void *unused)
{
	setrlimit(RLIMIT_NOFILE, &inherited.descriptors);
	FOR_EACH (each, inherited.signals, ARRAY_SIZE(inherited.signals))
		sigaction(each->number, &each->action, NULL);
}

static enum exit_status report(struct latt_error *error)
{
	enum latt_error_code code = latt_error_code(error);
	message("%s", latt_error_message(error));
	latt_error_destroy(error);
	// The loader ends a program with the same status when it lacks a library.
	return !process && (code == LATT_ERROR_NOT_FOUND || code == LATT_ERROR_NO_PROCESS)
		       ? STATUS_NOT_FOUND
		       : EXIT_FAILED;
}

enum exit_status launch_start(const struct command *command)
{
	signal(SIGCHLD, SIG_DFL); // Were it ignored, the command's status would be lost.
	struct latt_start_opts opts = {
		.size = sizeof(opts),
		.flags = command->given & OPTION_ASSUME_SECCOMP_OK ? LATT_ASSUME_SECCOMP_OK : 0,
		.timeout_ms = (uint32_t)command_timeout_ms(command),
		.prepare = launch_restore_inheritance,
	};
	struct latt_error *error =
		latt_process_start((const char *const *)command->launch, &opts, &process);
	if (error)
		return report(error);
	pid = latt_process_pid(process);
	json_add(command->request, "pid", json_int(pid));
	return EXIT_DONE;
}

static bool has_ended(void)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
	       (info.si_pid && info.si_code != CLD_TRAPPED); // Another thread of ours may trace it.
}

// A terminal signals the whole group, but for its hang-up, which goes to the session's leader.
static bool has_reached_command(int number, const siginfo_t *info)
{
	if (info->si_code > 0)
		return number != SIGHUP || getsid(0) != getpid();
	return info->si_pid == pid;
}

// Unlike SIGSTOP, this does nothing where no shell is there to continue us.
static void suspend(void)
{
	struct sigaction ours;
	progress_clear();
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
}

static void pass_on(int number, siginfo_t *info, void *unused)
{
	int saved_errno = errno;
	if (has_ended()) {
		if (number == SIGINT || number == SIGTERM || number == SIGHUP)
			eventfd_write(interrupts, 1);
	} else if (info->si_code == SI_QUEUE) {
		sigqueue(pid, number, info->si_value);
	} else if (!has_reached_command(number, info)) {
		kill(pid, number);
	}
	if (number == SIGTSTP)
		suspend();
	errno = saved_errno;
}

static void pass_signals_on(void)
{
	struct sigaction action = { .sa_sigaction = pass_on,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER };
	sigset_t all;
	FOR_EACH (number, passed_on, ARRAY_SIZE(passed_on))
		sigaction(*number, &action, NULL);
	action.sa_flags &= ~SA_NODEFER; // These keep their order.
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaction(number, &action, NULL);
	sigfillset(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
}

// Whoever is at the other end of a pipe must see it close when the command closes it. All that we
// have opened ourselves is close-on-exec.
static void let_go_of_descriptors(int kept)
{
	DIR *list = opendir("/proc/self/fd");
	int placeholder = open("/", O_RDONLY | O_CLOEXEC);
	for (const struct dirent *entry; list && (entry = readdir(list));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		if (fd != kept && fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			dup3(placeholder, fd, O_CLOEXEC);
	}
	if (list)
		closedir(list);
	if (placeholder >= 0)
		close(placeholder);
}

enum exit_status launch_release(const struct output *output)
{
	interrupts = eventfd(0, EFD_CLOEXEC);
	let_go_of_descriptors(fileno(output->stream));
	pass_signals_on();
	progress_share_terminal();
	struct latt_error *error = latt_process_release(process);
	released = !error;
	return error ? report(error) : EXIT_DONE;
}

int launch_open_interrupts(void)
{
	return fcntl(interrupts, F_DUPFD_CLOEXEC, 0);
}

static void die_of(int number)
{
	prctl(PR_SET_DUMPABLE, 0); // The core that counts is the command's.
	signal(number, SIG_DFL);
	raise(number);
}

enum exit_status launch_finish(enum exit_status own)
{
	latt_process_close(process);
	if (!released)
		return own;
	siginfo_t info = { 0 };
	while (waitid(P_PID, (id_t)pid, &info, WEXITED) < 0 && errno == EINTR)
		;
	if (info.si_code == CLD_EXITED)
		return info.si_status ? (enum exit_status)info.si_status : own;
	die_of(info.si_status);
	return STATUS_SIGNALLED + info.si_status;
}
