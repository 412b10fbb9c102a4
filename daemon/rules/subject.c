#include "daemon/rules/subject.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/hash.h"

#define DAEMON_NAME "lateattachd"
#define DELETED " (deleted)"
#define MAX_TEXT_SIZE (1 << 20)
#define STAT_START_TIME 22
#define STAT_START_STACK 28

static int open_directory(int parent, const char *path)
{
	return openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// Once the main thread has exited, only the others tell of the process.
static void turn_to_live_thread(struct subject *subject)
{
	AUTO_CLOSE int fd = open_directory(subject->directory, "task");
	DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
	if (!tasks)
		return;
	take_fd(&fd);
	for (const struct dirent *entry; !subject->executable && (entry = readdir(tasks));) {
		AUTO_CLOSE int thread =
			*entry->d_name == '.' ? -1 : open_directory(dirfd(tasks), entry->d_name);
		subject->executable = thread < 0 ? NULL : file_read_link(thread, "exe");
		if (subject->executable) {
			subject_name(subject);
			close(subject->directory);
			subject->directory = take_fd(&thread);
		}
	}
	closedir(tasks);
}

// The hub, its workers and the broker all run one file. The name covers those of another install,
// and those of a version that has been replaced since.
static bool is_daemon(const struct subject *subject)
{
	const char *slash = strrchr(subject->executable, '/');
	return (slash && strcmp(slash + 1, DAEMON_NAME) == 0) ||
	       file_is_same(subject->directory, "exe", AT_FDCWD, "/proc/self/exe");
}

bool subject_init(struct subject *subject, pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", pid);
	*subject = (struct subject){ open_directory(AT_FDCWD, path) };
	if (subject->directory < 0)
		return false;
	subject->executable = file_read_link(subject->directory, "exe");
	if (!subject->executable && errno == ENOENT)
		turn_to_live_thread(subject);
	char *mark = subject->executable ? strrchr(subject->executable, ' ') : NULL;
	if (mark && strcmp(mark, DELETED) == 0)
		*mark = '\0';
	if (subject->executable && !is_daemon(subject))
		return true;
	subject_deinit(subject);
	return false;
}

void subject_deinit(struct subject *subject)
{
	close_if_open(&subject->directory);
	free(subject->executable);
	free(subject->name);
	free(subject->status);
	free(subject->cgroups);
	*subject = (struct subject){ -1 };
}

static const char *fetch(const struct subject *subject, const char *file, char **text)
{
	if (!*text) {
		*text = file_read_all_at(subject->directory, file, MAX_TEXT_SIZE);
		char *last_newline = *text ? strrchr(*text, '\n') : NULL;
		if (last_newline)
			*last_newline = '\0';
	}
	return *text ? *text : "";
}

const char *subject_name(struct subject *subject)
{
	return fetch(subject, "comm", &subject->name);
}

const char *subject_status(struct subject *subject)
{
	return fetch(subject, "status", &subject->status);
}

uid_t subject_user(struct subject *subject)
{
	const char *ids = file_field(subject_status(subject), "Uid");
	const char *effective = ids ? strchr(ids, '\t') : NULL;
	return effective ? (uid_t)strtoul(effective, NULL, 10) : (uid_t)-1;
}

const char *subject_cgroups(struct subject *subject)
{
	return fetch(subject, "cgroup", &subject->cgroups);
}

uint64_t subject_incarnation(const struct subject *subject)
{
	char stat[1024];
	const char *at = file_read_at(subject->directory, stat, sizeof(stat), "stat") > 0
				 ? strrchr(stat, ')')
				 : NULL;
	uint64_t hash = hash_bytes(0, subject->executable, strlen(subject->executable));
	for (int field = 3; at && (at = strchr(at + 1, ' ')); field++)
		if (field == STAT_START_TIME || field == STAT_START_STACK)
			hash = hash_word(hash, strtoull(at, NULL, 10));
	return hash;
}
