#include "libattach/process/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define CHILDREN_TEXT_LIMIT (16 << 20)

#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR(0xb7, 0x6, int) // Linux 6.11
#endif

#define LIST_TRIES 16
#define LIST_SLACK 64
#define LIST_ENTRY_SIZE 32

struct task_path task_path(pid_t tid, const char *format, ...)
{
	struct task_path path;
	size_t length = (size_t)snprintf(path.text, sizeof(path.text), "%d/", tid);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path.text + length, sizeof(path.text) - length, format, arguments);
	va_end(arguments);
	return path;
}

// The kernel's walk ends early if the thread under its cursor exits. The next call resumes by
// position, and so skips as many threads as have exited before that. A listing is therefore whole
// only if it came in one piece, ends in a live thread, and has an entry for each position passed.
static pid_t *list_once(const struct latt_process *process, size_t *count_ret, bool *whole_ret)
{
	AUTO_CLOSE int fd =
		openat(process->task_directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat directory;
	if (fd < 0 || fstat(fd, &directory) < 0)
		return NULL;
	size_t size = (2 * directory.st_nlink + LIST_SLACK) * LIST_ENTRY_SIZE;
	AUTO_FREE char *buffer = malloc(size);
	pid_t *tids = NULL;
	off_t entries = 0, position = 0;
	int pieces = 0;
	for (long length; buffer && (length = syscall(SYS_getdents64, fd, buffer, size)) > 0;
	     pieces++) {
		for (long at = 0; at < length; entries++) {
			const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
			pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
			pid_t *slot = tid > 0 ? ARRAY_APPEND(tids, *count_ret) : NULL;
			if (slot)
				*slot = tid;
			position = entry->d_off;
			at += entry->d_reclen;
		}
	}
	*whole_ret = tids && pieces == 1 && position == entries &&
		     task_exists(process, tids[*count_ret - 1]);
	return tids;
}

pid_t *tasks_list(const struct latt_process *process, size_t *count_ret)
{
	for (int tries = 1;; tries++) {
		bool whole = false;
		*count_ret = 0;
		pid_t *tids = list_once(process, count_ret, &whole);
		if (!tids || whole || tries == LIST_TRIES)
			return tids;
		free(tids);
	}
}

bool task_exists(const struct latt_process *process, pid_t tid)
{
	return faccessat(process->task_directory, task_path(tid, ".").text, F_OK, 0) == 0;
}

bool task_read_stat(const struct latt_process *process, pid_t tid, struct task_stat *ret)
{
	char text[TASK_STAT_TEXT_SIZE];
	file_read_at(process->task_directory, text, sizeof(text), "%d/stat", tid);
	return task_stat_parse(text, ret);
}

bool task_has_memory(const struct latt_process *process, pid_t tid)
{
	struct task_stat stat;
	return task_read_stat(process, tid, &stat) && stat.has_memory;
}

const char *task_state_name(char state)
{
	static const char letters[] = "RSDTtZXPI";
	static const char *const names[] = { "running", "sleeping", "uninterruptible",
					     "stopped", "traced",   "exited",
					     "exited",	"parked",   "idle" };
	const char *letter = state ? strchr(letters, state) : NULL;
	return letter ? names[letter - letters] : NULL;
}

char *task_read_status(const struct latt_process *process, pid_t tid)
{
	return file_read_all_at(process->task_directory, task_path(tid, "status").text,
				TASK_STATUS_LIMIT);
}

char *task_read_own_status(void)
{
	return file_read_all_at(AT_FDCWD, "/proc/thread-self/status", TASK_STATUS_LIMIT);
}

// The last field of schedstat counts the thread's turns on a CPU as they begin. Where the kernel
// keeps none, status counts them as they end.
uint64_t task_run_mark_from(const struct latt_process *process, pid_t tid, int source)
{
	char text[80] = "";
	if (source >= 0 && pread(source, text, sizeof(text) - 1, 0) < 0)
		return 0;
	const char *last = strrchr(text, ' ');
	uint64_t turns = last ? strtoull(last, NULL, 10) : 0;
	AUTO_FREE char *status = turns ? NULL : task_read_status(process, tid);
	const char *state = status ? file_field(status, "State") : NULL;
	if (!state || *state == 'R')
		return turns;
	return (uint64_t)(file_field_number(status, "voluntary_ctxt_switches", 10, 0) +
			  file_field_number(status, "nonvoluntary_ctxt_switches", 10, 0));
}

int task_open_run_marks(const struct latt_process *process, pid_t tid)
{
	return openat(process->task_directory, task_path(tid, "schedstat").text,
		      O_RDONLY | O_CLOEXEC);
}

uint64_t task_run_mark(const struct latt_process *process, pid_t tid)
{
	AUTO_CLOSE int source = task_open_run_marks(process, tid);
	return task_run_mark_from(process, tid, source);
}

int64_t task_status_number(const struct latt_process *process, pid_t tid, const char *name,
			   int64_t otherwise)
{
	AUTO_FREE char *status = task_read_status(process, tid);
	return status ? file_field_number(status, name, 10, otherwise) : otherwise;
}

pid_t task_innermost_id(const char *status, const char *name, bool *nested_ret)
{
	pid_t id = 0;
	int depth = 0;
	char *end;
	for (const char *at = file_field(status, name); at; at = *end == '\t' ? end : NULL, depth++)
		id = (pid_t)strtol(at, &end, 10);
	if (nested_ret)
		*nested_ret = depth > 1;
	return id;
}

pid_t task_inner_tid(const struct latt_process *process, pid_t tid)
{
	if (!process->nested)
		return tid;
	AUTO_FREE char *status = task_read_status(process, tid);
	return status ? task_innermost_id(status, "NSpid", NULL) : 0;
}

pid_t task_outer_tid(const struct latt_process *process, pid_t inner_tid)
{
	if (!process->nested)
		return inner_tid;
	AUTO_CLOSE int namespace = openat(process->live_directory, "ns/pid", O_RDONLY | O_CLOEXEC);
	pid_t tid = namespace < 0 ? -1 : ioctl(namespace, NS_GET_PID_FROM_PIDNS, inner_tid);
	if (tid > 0 || (namespace >= 0 && errno == ESRCH))
		return tid > 0 && task_exists(process, tid) ? tid : 0;
	size_t count;
	AUTO_FREE pid_t *tids = tasks_list(process, &count);
	while (count--)
		if (task_inner_tid(process, tids[count]) == inner_tid)
			return tids[count];
	return 0;
}

bool task_holds_mutex(const struct latt_process *process, pid_t tid, uint64_t address)
{
	pthread_mutex_t mutex;
	return READ_VALUE(&process->reader, address, &mutex) && mutex.__data.__lock &&
	       mutex.__data.__owner > 0 && mutex.__data.__owner == task_inner_tid(process, tid);
}

pid_t *tasks_list_children(const struct latt_process *process, size_t *count_ret)
{
	size_t thread_count = 0;
	AUTO_FREE pid_t *tids = tasks_list(process, &thread_count);
	pid_t *children = NULL, *slot;
	*count_ret = 0;
	FOR_EACH (tid, tids, thread_count) {
		char *end;
		AUTO_FREE char *text =
			file_read_all_at(process->task_directory, task_path(*tid, "children").text,
					 CHILDREN_TEXT_LIMIT);
		for (const char *at = text; at; at = end) {
			pid_t child = (pid_t)strtol(at, &end, 10);
			if (!child || !(slot = ARRAY_APPEND(children, *count_ret)))
				break;
			*slot = child;
		}
	}
	return children;
}

// A child may be the first of a PID namespace, and then its parent knows it by the number before.
static bool goes_by(pid_t child, pid_t inner)
{
	char path[32], *end;
	snprintf(path, sizeof(path), "/proc/%d/status", child);
	AUTO_FREE char *status = file_read_all_at(AT_FDCWD, path, TASK_STATUS_LIMIT);
	const char *ids = status ? file_field(status, "NSpid") : NULL;
	for (long id; ids && (id = strtol(ids, &end, 10)); ids = end)
		if (id == inner)
			return true;
	return false;
}

pid_t task_outer_child(const struct latt_process *process, pid_t inner)
{
	size_t count;
	AUTO_FREE pid_t *children = tasks_list_children(process, &count);
	FOR_EACH (child, children, count)
		if (*child == inner && !process->nested)
			return *child;
	while (count--) // The newest first.
		if (goes_by(children[count], inner))
			return children[count];
	return 0;
}
