#include "daemon/rules/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"

#define MAX_LINKS 40 // As the kernel has it.

struct walk {
	char done[PATH_MAX]; // With no link in it; "" for the root.
	char left[PATH_MAX];
	int links;
	int line;
	struct rule_fault *fault;
};

static bool cannot_reach(const struct walk *walk, int number)
{
	return rule_fail(walk->fault, walk->line, "cannot reach %s: %s", walk->done,
			 strerror(number));
}

// In a sticky directory, others can add names but not replace ours. That will do on the way to
// something, but not for a directory whose every name counts. With an ACL, the group's bits are
// its mask, so they cover what it grants.
static bool check_entry(const struct walk *walk, bool is_last, struct stat *ret)
{
	const char *path = *walk->done ? walk->done : "/";
	if (lstat(path, ret) < 0)
		return cannot_reach(walk, errno);
	if (ret->st_uid && ret->st_uid != geteuid())
		return rule_fail(walk->fault, walk->line,
				 "%s belongs to user %u, who could change it; give it to %s", path,
				 ret->st_uid, geteuid() ? "root or to the daemon's user" : "root");
	bool protects_names = S_ISDIR(ret->st_mode) && ret->st_mode & S_ISVTX && !is_last;
	if (ret->st_mode & (S_IWGRP | S_IWOTH) && !S_ISLNK(ret->st_mode) && !protects_names)
		return rule_fail(walk->fault, walk->line,
				 "%s is writable by %s; move out of it, or chmod go-w it", path,
				 ret->st_mode & S_IWOTH ? "everyone" : "its group");
	return true;
}

static void go_up(struct walk *walk)
{
	char *slash = strrchr(walk->done, '/');
	if (slash)
		*slash = '\0';
}

static bool follow_link(struct walk *walk)
{
	if (++walk->links > MAX_LINKS)
		return cannot_reach(walk, ELOOP);
	AUTO_FREE char *target = file_read_link(AT_FDCWD, walk->done);
	if (!target)
		return cannot_reach(walk, errno);
	char left[PATH_MAX];
	if (snprintf(left, sizeof(left), "%s/%s", target, walk->left) >= (int)sizeof(left))
		return cannot_reach(walk, ENAMETOOLONG);
	strcpy(walk->left, left);
	go_up(walk);
	if (*target == '/')
		*walk->done = '\0';
	return true;
}

static bool step(struct walk *walk)
{
	size_t length = strcspn(walk->left, "/"), used = strlen(walk->done);
	bool dots = length <= 2 && strspn(walk->left, ".") == length;
	if (dots && length == 2)
		go_up(walk);
	if (!dots && snprintf(walk->done + used, PATH_MAX - used, "/%.*s", (int)length,
			      walk->left) >= (int)(PATH_MAX - used))
		return cannot_reach(walk, ENAMETOOLONG);
	const char *rest = walk->left + length + strspn(walk->left + length, "/");
	memmove(walk->left, rest, strlen(rest) + 1);
	struct stat status;
	return check_entry(walk, false, &status) && (!S_ISLNK(status.st_mode) || follow_link(walk));
}

bool trust_check(const char *path, int line, struct rule_fault *fault)
{
	struct walk walk = { .line = line, .fault = fault };
	AUTO_FREE char *start = *path == '/' ? strdup("") : getcwd(NULL, 0);
	if (!start || snprintf(walk.left, PATH_MAX, "%s/%s", start, path) >= PATH_MAX)
		return rule_fail(fault, line, "cannot reach %.200s: %s", path,
				 strerror(start ? ENAMETOOLONG : errno));
	while (*walk.left)
		if (!step(&walk))
			return false;
	struct stat status;
	return check_entry(&walk, true, &status);
}
