#include "libattach/base/proc_entry.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/task_stat.h"
#include "proto/hash.h"

#define MAX_TEXT_SIZE (1 << 20)

static int open_directory(int parent, const char *path)
{
	return openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// Once the main thread has exited, only the others tell of the process.
static void turn_to_live_thread(struct proc_entry *entry)
{
	AUTO_CLOSE int fd = open_directory(entry->directory, "task");
	DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
	if (!tasks)
		return;
	take_fd(&fd);
	for (const struct dirent *task; !entry->executable && (task = readdir(tasks));) {
		AUTO_CLOSE int thread =
			*task->d_name == '.' ? -1 : open_directory(dirfd(tasks), task->d_name);
		entry->executable = thread < 0 ? NULL : file_read_link(thread, "exe");
		if (entry->executable) {
			proc_entry_name(entry);
			close(entry->directory);
			entry->directory = take_fd(&thread);
		}
	}
	closedir(tasks);
}

// Returns false for a kernel thread.
static bool read_stat(struct proc_entry *entry)
{
	char text[TASK_STAT_TEXT_SIZE];
	struct task_stat stat;
	file_read_at(entry->directory, text, sizeof(text), "stat");
	if (!task_stat_parse(text, &stat))
		return false;
	entry->parent = stat.parent;
	entry->birth = stat.birth;
	entry->stack_start = stat.stack_start;
	return !stat.is_kernel_thread;
}

static bool read_executable(struct proc_entry *entry)
{
	entry->executable = file_read_link(entry->directory, "exe");
	if (!entry->executable && errno != ENOENT)
		return errno == EACCES || errno == EPERM;
	if (!entry->executable)
		turn_to_live_thread(entry);
	if (entry->executable)
		entry->executable[file_path_length(entry->executable)] = '\0';
	return entry->executable;
}

bool proc_entry_init(struct proc_entry *entry, pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", pid);
	*entry = (struct proc_entry){ open_directory(AT_FDCWD, path) };
	if (entry->directory >= 0 && read_stat(entry) && read_executable(entry))
		return true;
	proc_entry_deinit(entry);
	return false;
}

void proc_entry_deinit(struct proc_entry *entry)
{
	close_if_open(&entry->directory);
	free(entry->executable);
	free(entry->name);
	free(entry->status);
	free(entry->cgroups);
	*entry = (struct proc_entry){ -1 };
}

static const char *fetch(const struct proc_entry *entry, const char *file, char **text)
{
	if (!*text) {
		*text = file_read_all_at(entry->directory, file, MAX_TEXT_SIZE);
		char *last_newline = *text ? strrchr(*text, '\n') : NULL;
		if (last_newline)
			*last_newline = '\0';
	}
	return *text ? *text : "";
}

const char *proc_entry_name(struct proc_entry *entry)
{
	return fetch(entry, "comm", &entry->name);
}

const char *proc_entry_status(struct proc_entry *entry)
{
	return fetch(entry, "status", &entry->status);
}

uid_t proc_entry_user(struct proc_entry *entry)
{
	const char *ids = file_field(proc_entry_status(entry), "Uid");
	const char *effective = ids ? strchr(ids, '\t') : NULL;
	return effective ? (uid_t)strtoul(effective, NULL, 10) : (uid_t)-1;
}

const char *proc_entry_cgroups(struct proc_entry *entry)
{
	return fetch(entry, "cgroup", &entry->cgroups);
}

const char *proc_entry_program(struct proc_entry *entry)
{
	return entry->executable ? basename(entry->executable) : proc_entry_name(entry);
}

uint64_t proc_entry_incarnation(const struct proc_entry *entry)
{
	const char *executable = entry->executable ?: "";
	uint64_t hash = hash_bytes(0, executable, strlen(executable));
	return hash_word(hash_word(hash, (uint64_t)entry->birth), entry->stack_start);
}

// A backslash stands for itself, since systemd writes a dash in a unit's name as \x2d.
bool pattern_fits(const char *pattern, const char *text, int flags)
{
	return strcmp(pattern, text) == 0 || fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0;
}

bool proc_entry_runs(struct proc_entry *entry, const char *path_pattern)
{
	return entry->executable && pattern_fits(path_pattern, entry->executable, FNM_PATHNAME);
}

// The kernel cuts a process's name to 15 bytes, and a script's name is not its executable's.
bool proc_entry_is_named(struct proc_entry *entry, const char *pattern)
{
	return pattern_fits(pattern, proc_entry_program(entry), 0) ||
	       pattern_fits(pattern, proc_entry_name(entry), 0);
}

char *cgroups_next_path(char **rest, const char **controllers_ret)
{
	for (char *line; (line = strsep(rest, "\n"));) {
		strsep(&line, ":");
		*controllers_ret = strsep(&line, ":");
		if (line)
			return line;
	}
	return NULL;
}

bool proc_entry_is_in_cgroup(struct proc_entry *entry, const char *pattern)
{
	AUTO_FREE char *lines = strdup(proc_entry_cgroups(entry));
	const char *controllers;
	for (char *rest = lines, *path; (path = cgroups_next_path(&rest, &controllers));)
		if (strcmp(pattern, "/") == 0 ||
		    pattern_fits(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR))
			return true;
	return false;
}

// systemd names each cgroup for its unit, after an underscore if the name could be taken for one
// of the kernel's. It uses the unified hierarchy, or else one of its own.
bool proc_entry_is_in_unit(struct proc_entry *entry, const char *pattern)
{
	AUTO_FREE char *lines = strdup(proc_entry_cgroups(entry));
	const char *controllers;
	for (char *rest = lines, *path; (path = cgroups_next_path(&rest, &controllers));) {
		if (*controllers && strcmp(controllers, "name=systemd") != 0)
			continue;
		for (const char *unit; (unit = strsep(&path, "/"));)
			if (strchr(unit, '.') && pattern_fits(pattern, unit + (*unit == '_'), 0))
				return true;
	}
	return false;
}
