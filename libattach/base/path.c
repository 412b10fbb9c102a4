#include "libattach/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_LINKS 40 // As in the kernel.
#define MAX_DEPTH 128

// ".." goes back to a directory that we still hold, since the kernel's answer to it would lead out
// of the root once a directory has been moved.
struct walk {
	int root;
	size_t depth, links;
	int held[MAX_DEPTH];
	char path[PATH_MAX];
	char *rest; // Of that; NULL at its end.
};

static int fail_with(int number)
{
	errno = number;
	return -1;
}

static int innermost(const struct walk *walk)
{
	return walk->depth ? walk->held[walk->depth - 1] : walk->root;
}

static void go_back_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close_if_open(&walk->held[--walk->depth]);
}

static int follow_link(struct walk *walk, int link)
{
	char path[PATH_MAX];
	if (++walk->links > MAX_LINKS)
		return fail_with(ELOOP);
	ssize_t length = readlinkat(link, "", path, sizeof(path));
	if (length <= 0)
		return fail_with(length ? errno : ENOENT);
	size_t room = sizeof(path) - (size_t)length;
	if ((size_t)snprintf(path + length, room, "%s%s", walk->rest ? "/" : "",
			     walk->rest ?: "") >= room)
		return fail_with(ENAMETOOLONG);
	walk->rest = memcpy(walk->path, path, strlen(path) + 1);
	if (*path == '/')
		go_back_to(walk, 0);
	return 0;
}

static int step(struct walk *walk, const char *name)
{
	if (!*name || strcmp(name, ".") == 0)
		return 0;
	if (strcmp(name, "..") == 0) {
		go_back_to(walk, walk->depth - !!walk->depth);
		return 0;
	}
	AUTO_CLOSE int next = openat(innermost(walk), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (next < 0 || fstat(next, &status) < 0)
		return -1;
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, next);
	if (walk->rest && !S_ISDIR(status.st_mode))
		return fail_with(ENOTDIR);
	if (walk->depth == MAX_DEPTH)
		return fail_with(ENAMETOOLONG);
	walk->held[walk->depth++] = take_fd(&next);
	return 0;
}

int path_walk_under(int root, const char *path)
{
	struct walk walk = { root };
	if ((size_t)snprintf(walk.path, sizeof(walk.path), "%s", path) >= sizeof(walk.path))
		return fail_with(ENAMETOOLONG);
	int result = 0;
	for (walk.rest = walk.path; walk.rest && !result;)
		result = step(&walk, strsep(&walk.rest, "/"));
	if (!result)
		result = fcntl(innermost(&walk), F_DUPFD_CLOEXEC, 0);
	go_back_to(&walk, 0);
	return result;
}

// openat2 came with Linux 5.6, and older sandboxes forbid it. It also gives up with EAGAIN if
// anything on the machine is renamed or mounted while it follows a path that has "..".
int path_resolve_under(int root, const char *path)
{
	if (root < 0)
		return -1;
	if (*path != '/')
		return fail_with(EINVAL);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (handle >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
		return handle;
	return path_walk_under(root, path);
}
