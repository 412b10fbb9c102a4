#include "libattach/process/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/file.h"
#include "libattach/base/path.h"
#include "libattach/base/scope.h"
#include "libattach/process/maps.h"
#include "libattach/process/tasks.h"

// Takes an O_PATH descriptor: merely opening a device or a FIFO could act on it, or block.
// An `inode` of 0 is any.
static int reopen_regular(int handle, uint64_t inode, int flags)
{
	AUTO_CLOSE int owned = handle;
	struct stat status;
	if (owned < 0 || fstat(owned, &status) < 0)
		return -1;
	errno = EINVAL;
	if (!S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
		return -1;
	return open(file_path_of(owned).text, flags | O_CLOEXEC | O_NONBLOCK);
}

static int resolve_in_root(const struct latt_process *process, const char *path)
{
	AUTO_CLOSE int root = openat(process->live_directory, "root", O_PATH | O_CLOEXEC);
	return path_resolve_under(root, path);
}

int files_open_under(int root, const char *path, uint64_t inode)
{
	return reopen_regular(path_resolve_under(root, path), inode, O_RDONLY);
}

int files_open(const struct latt_process *process, const char *path)
{
	return reopen_regular(resolve_in_root(process, path), 0, O_RDONLY);
}

int files_find(const struct latt_process *process, const char *path)
{
	if (*path == '/')
		return resolve_in_root(process, path);
	AUTO_CLOSE int directory = openat(process->live_directory, "cwd", O_PATH | O_CLOEXEC);
	return openat(directory, path, O_PATH | O_CLOEXEC);
}

int files_open_own(const char *path)
{
	return reopen_regular(open(path, O_PATH | O_CLOEXEC), 0, O_RDONLY);
}

int files_open_mapped(struct latt_process *process, uint64_t address)
{
	struct mapping mapping;
	if (!maps_query(process, address, &mapping) || !mapping.inode)
		return -1;
	char path[64];
	snprintf(path, sizeof(path), "map_files/%lx-%lx", mapping.start, mapping.end);
	int fd = reopen_regular(openat(process->directory, path, O_PATH | O_CLOEXEC), 0, O_RDONLY);
	// map_files is for the privileged. The program itself has a link of its own.
	const struct mapping *named = fd < 0 ? maps_find(process, address) : NULL;
	if (named)
		fd = reopen_regular(resolve_in_root(process, named->name), mapping.inode, O_RDONLY);
	if (fd < 0)
		fd = reopen_regular(openat(process->live_directory, "exe", O_PATH | O_CLOEXEC),
				    mapping.inode, O_RDONLY);
	return fd;
}

int files_open_memfd(const struct latt_process *process, pid_t tid, int fd, uint64_t inode)
{
	int handle = openat(process->task_directory, task_path(tid, "fd/%d", fd).text,
			    O_PATH | O_CLOEXEC);
	// We are about to write to it, so it must not be some file that the target could only read.
	char link[sizeof("/memfd:")] = "";
	struct stat status;
	if (handle < 0 || !inode ||
	    readlink(file_path_of(handle).text, link, sizeof(link) - 1) < 0 ||
	    strcmp(link, "/memfd:") != 0 || fstat(handle, &status) < 0 || status.st_nlink) {
		close_if_open(&handle);
		errno = handle < 0 ? errno : EINVAL;
		return -1;
	}
	return reopen_regular(handle, inode, O_RDWR);
}
