#include "libattach/process/process.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/maps.h"
#include "libattach/process/rights.h"
#include "libattach/process/tasks.h"

#define FRESH_NS (200 * NS_PER_US)
#define SETTLE_NS (200 * NS_PER_MS)
#define SPARE_DESCRIPTORS 4

bool process_has_exited(const struct latt_process *process)
{
	return poll(&(struct pollfd){ process->pidfd, POLLIN, 0 }, 1, 0) > 0;
}

bool process_image_is_there(int memory, uint64_t address)
{
	char byte;
	return pread(memory, &byte, 1, (off_t)address) != 0;
}

struct latt_error *process_check_image(const struct latt_process *process)
{
	return process_image_is_there(process->memory, process->program_headers)
		       ? NULL
		       : process_gone_error(process);
}

// A file in /proc that cannot be opened is mostly taken to have gone. By now the descriptors that
// were held just then have been closed, so we ask for a few.
static struct latt_error *check_descriptors(pid_t pid)
{
	int spare[SPARE_DESCRIPTORS], count = 0;
	while (count < SPARE_DESCRIPTORS && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;
	bool is_short = count < SPARE_DESCRIPTORS && (errno == EMFILE || errno == ENFILE);
	while (count)
		close(spare[--count]);
	return is_short ? error_create(LATT_ERROR_SYSTEM,
				       "cannot look at process %d: we have run out of descriptors; "
				       "raise our limit with ulimit -n",
				       pid)
			: NULL;
}

struct latt_error *process_gone_error(const struct latt_process *process)
{
	if (!process_has_exited(process))
		TRY(check_descriptors(process->pid));
	return error_create(LATT_ERROR_NO_PROCESS,
			    "process %d exited or ran another program meanwhile; check that it is "
			    "there, and try again",
			    process->pid);
}

static struct latt_error *no_such_process(pid_t pid)
{
	TRY(check_descriptors(pid));
	return error_create(LATT_ERROR_NO_PROCESS, "there is no process %d; look up its id with ps",
			    pid);
}

static struct latt_error *ended_error(const struct latt_process *process)
{
	struct task_stat stat;
	if (!task_read_stat(process, process->pid, &stat))
		return no_such_process(process->pid);
	return error_create(LATT_ERROR_NO_PROCESS,
			    "process %d is a zombie: it has exited, and its parent %d has not "
			    "collected it; choose a running process",
			    process->pid, stat.parent);
}

static bool follow(struct latt_process *process, pid_t tid)
{
	AUTO_CLOSE int directory =
		openat(process->task_directory, task_path(tid, ".").text, O_PATH | O_CLOEXEC);
	if (directory < 0 || !task_has_memory(process, tid))
		return false;
	close_if_open(&process->live_directory);
	process->live_directory = take_fd(&directory);
	process->live_tid = tid;
	return true;
}

bool process_follow_live_thread(struct latt_process *process)
{
	struct backoff backoff = backoff_start(SETTLE_NS);
	do {
		if (follow(process, process->pid))
			return true;
		size_t count;
		AUTO_FREE pid_t *tids = tasks_list(process, &count);
		FOR_EACH (tid, tids, count)
			if (follow(process, *tid))
				return true;
	} while (!process_has_exited(process) && backoff_pause(&backoff));
	return false;
}

// Returns 0, or an errno value: ESRCH if it is worth trying again, ENOEXEC if the program is not a
// 64-bit one. auxv is empty, and then half written, in the middle of an exec.
static int open_image(struct latt_process *process)
{
	if (!process_follow_live_thread(process))
		return ESRCH;
	AUTO_CLOSE int memory = openat(process->live_directory, "mem", O_RDWR | O_CLOEXEC);
	Elf64_auxv_t auxv[128] = { 0 };
	bool opened = memory >= 0 && file_read_at(process->live_directory, (char *)auxv,
						  sizeof(auxv), "auxv") >= 0;
	int error = opened ? 0 : errno;
	if (!task_has_memory(process, process->live_tid))
		return ESRCH;
	if (error)
		return error;
	uint64_t values[AT_SYSINFO_EHDR + 1] = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(auxv) && auxv[i].a_type != AT_NULL; i++)
		if (auxv[i].a_type < ARRAY_SIZE(values))
			values[auxv[i].a_type] = auxv[i].a_un.a_val;
	// A 32-bit entry has its value in the upper half of what we take for a type.
	if (auxv[0].a_type >> 32)
		return ENOEXEC;
	if (!values[AT_ENTRY]) // The kernel writes it after all that we use.
		return ESRCH;
	if (values[AT_PHENT] != sizeof(Elf64_Phdr))
		return ENOEXEC;

	close_if_open(&process->memory);
	process->memory = take_fd(&memory);
	process->program_headers = values[AT_PHDR];
	process->program_header_count = values[AT_PHNUM];
	process->loader_base = values[AT_BASE];
	process->vdso = values[AT_SYSINFO_EHDR];
	return 0;
}

struct latt_error *process_refresh(struct latt_process *process)
{
	maps_forget(process);
	process->fresh_until_ns = 0;
	struct backoff backoff = backoff_start(SETTLE_NS);
	int error;
	do {
		if (process_has_exited(process))
			return ended_error(process);
		error = open_image(process);
	} while (error == ESRCH && backoff_pause(&backoff));

	if (error == ESRCH)
		return process_gone_error(process);
	if (error == ENOEXEC)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "process %d is a 32-bit program, and only " CPU_NAME
				    " is supported; use a 64-bit build of it, or gdb",
				    process->pid);
	if (error == EACCES || error == EPERM)
		return rights_explain(process);
	return error ? error_from_errno(error, "cannot open the memory of process %d", process->pid)
		     : NULL;
}

struct latt_error *process_refresh_for_reading(struct latt_process *process)
{
	bool is_fresh = clock_now_ns() < process->fresh_until_ns &&
			process_image_is_there(process->memory, process->program_headers);
	process->fresh_until_ns = 0;
	return is_fresh ? NULL : process_refresh(process);
}

void process_init(struct latt_process *process)
{
	*process = (struct latt_process){ .pidfd = -1,
					  .directory = -1,
					  .task_directory = -1,
					  .live_directory = -1,
					  .memory = -1 };
}

void process_deinit(struct latt_process *process)
{
	maps_forget(process);
	close_if_open(&process->memory);
	close_if_open(&process->live_directory);
	close_if_open(&process->task_directory);
	close_if_open(&process->directory);
	close_if_open(&process->pidfd);
}

bool process_pin(struct latt_process *process)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", process->pid);
	return (process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0)) >= 0 &&
	       (process->directory = open(path, O_PATH | O_CLOEXEC)) >= 0 &&
	       (process->task_directory = openat(process->directory, "task", O_PATH | O_CLOEXEC)) >=
		       0;
}

static struct latt_error *open_by_id(struct latt_process *process, pid_t id)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/status", id);
	AUTO_FREE char *status = file_read_all_at(AT_FDCWD, path, TASK_STATUS_LIMIT);
	if (!status && access("/proc/self", F_OK) < 0)
		return error_create(LATT_ERROR_SYSTEM, "/proc is not mounted here; mount it");
	if (!status)
		return no_such_process(id);
	process->pid = (pid_t)file_field_number(status, "Tgid", 10, id);
	process->inner_pid = task_innermost_id(status, "NStgid", &process->nested);

	bool is_pinned = process_pin(process);
	if (process->pidfd < 0 && (errno == ESRCH || errno == EINVAL))
		return no_such_process(id);
	if (process->pidfd < 0)
		return error_from_errno(errno, "cannot pin process %d (this needs Linux 5.3)", id);

	// The numbers could have been reused between the look-ups. process_refresh() checks the
	// pidfd.
	struct task_stat stat;
	if (!is_pinned || !task_read_stat(process, id, &stat))
		return no_such_process(id);
	if (stat.is_kernel_thread)
		return error_create(
			LATT_ERROR_UNSUPPORTED,
			"%d is a kernel thread, which has no program to look at; choose "
			"a user process",
			id);
	process->birth = id == process->pid ? stat.birth : LATT_UNKNOWN;
	TRY(process_refresh(process));
	process->fresh_until_ns = clock_now_ns() + FRESH_NS;
	return NULL;
}

struct latt_error *latt_process_open(pid_t pid, struct latt_process **ret)
{
	struct latt_process *process = malloc(sizeof(*process));
	if (!process)
		return error_no_memory();
	process_init(process);
	process->reader.read = process_read;
	struct latt_error *error = open_by_id(process, pid);
	if (error)
		latt_process_close(process);
	else
		*ret = process;
	return error;
}

void process_end_child(pid_t pid)
{
	// Its id is ours only for as long as nobody has collected it.
	if (waitpid(pid, NULL, WNOHANG) == 0)
		kill(pid, SIGKILL);
	while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
		;
}

void latt_process_close(struct latt_process *process)
{
	if (!process)
		return;
	if (process->held)
		process_end_child(process->pid);
	process_deinit(process);
	free(process);
}

pid_t latt_process_pid(const struct latt_process *process)
{
	return process->pid;
}

int64_t latt_process_birth(const struct latt_process *process)
{
	if (process->birth != LATT_UNKNOWN)
		return process->birth;
	struct task_stat stat;
	return task_read_stat(process, process->pid, &stat) ? stat.birth : LATT_UNKNOWN;
}
