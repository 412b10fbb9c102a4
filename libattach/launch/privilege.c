#include "libattach/launch/privilege.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "libattach/process/tasks.h"

// The kernel's own limits for scripts.
#define MAX_INTERPRETERS 5
#define FIRST_LINE_SIZE 256

static const char *privilege_of(const char *status, const char *link)
{
	struct stat file;
	if (!status || file_field_number(status, "NoNewPrivs", 10, 0) || stat(link, &file) < 0)
		return NULL;
	int64_t user = file_field_number(status, "Uid", 10, -1);
	if (file.st_mode & S_ISUID && file.st_uid != user)
		return "is setuid";
	if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP &&
	    file.st_gid != file_field_number(status, "Gid", 10, -1))
		return "is setgid";
	return user && getxattr(link, "security.capability", NULL, 0) > 0 ? "has capabilities"
									  : NULL;
}

// Returns NULL unless the file is a script.
static const char *read_interpreter(const char *link, char line[FIRST_LINE_SIZE])
{
	AUTO_CLOSE int fd = files_open_own(link);
	ssize_t length = read(fd, line, FIRST_LINE_SIZE - 1);
	if (length < 2 || memcmp(line, "#!", 2) != 0)
		return NULL;
	line[length] = '\0';
	char *name = line + 2 + strspn(line + 2, " \t");
	name[strcspn(name, " \t\n")] = '\0';
	return name;
}

// A link into /proc/self, such as /dev/fd/3, means nothing from here.
static bool is_missing(const char *path)
{
	return errno == ENOENT && !strstr(path, "/proc/") && !strstr(path, "/dev/");
}

struct latt_error *privilege_check(const struct latt_process *process, const char *path)
{
	AUTO_FREE char *status = task_read_status(process, process->live_tid);
	char line[FIRST_LINE_SIZE];
	for (int depth = 0; path && depth < MAX_INTERPRETERS; depth++) {
		AUTO_CLOSE int file = files_find(process, path);
		if (file < 0 && !depth && is_missing(path))
			return error_create(LATT_ERROR_NOT_FOUND,
					    "there is no such file; check its path");
		const struct fd_path link = file_path_of(file);
		const char *privilege = privilege_of(status, link.text);
		if (privilege)
			return error_create(
				LATT_ERROR_PERMISSION,
				"%s %s, and would lose its rights with tools in it; have "
				"root attach to it once it runs",
				depth ? "its interpreter" : "it", privilege);
		path = read_interpreter(link.text, line);
	}
	return NULL;
}
