#include "libattach/process/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/proc_entry.h"
#include "libattach/base/scope.h"
#include "proto/strings.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define TEXT_LIMIT (1 << 26)
// Version 1 has no word for "none", but a number near the largest.
#define NO_LIMIT_FROM (INT64_MAX / 2)

struct version {
	const char *file_system, *limit, *usage;
};
static const struct version version_1 = { "cgroup", "memory.limit_in_bytes",
					  "memory.usage_in_bytes" };
static const struct version version_2 = { "cgroup2", "memory.max", "memory.current" };

static bool names_memory(const char *list)
{
	for (size_t length; list && *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (length == strlen("memory") && has_prefix(list, "memory"))
			return true;
	}
	return false;
}

// Version 2 names no controllers, and has those that version 1 has not.
static char *find_membership(char *text, const struct version **version_ret)
{
	char *unified = NULL;
	const char *controllers;
	*version_ret = &version_2;
	for (char *path; (path = cgroups_next_path(&text, &controllers));) {
		if (!*controllers)
			unified = path;
		if (names_memory(controllers)) {
			*version_ret = &version_1;
			return path;
		}
	}
	return unified;
}

// mountinfo has a space, and a few others, as a backslash and three octal digits.
static char *unescape(char *text)
{
	char *to = text;
	for (const char *from = text; *from; to++) {
		bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
		*to = (char)(escaped ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7)
				     : *from);
		from += escaped ? 4 : 1;
	}
	*to = '\0';
	return text;
}

// "id parent device root point options... - type source options". A container may have just its
// own part of the hierarchy mounted, so `*hidden_ret` is how much of the path lies above the mount.
static const char *find_mount(char *mounts, const struct version *version, const char *path,
			      size_t *hidden_ret)
{
	const char *point = NULL;
	for (char *line; (line = strsep(&mounts, "\n"));) {
		char *tail = strstr(line, " - "), *fields[5];
		if (!tail)
			continue;
		tail += strlen(" - ");
		const char *type = strsep(&tail, " ");
		strsep(&tail, " ");
		if (strcmp(type, version->file_system) != 0 ||
		    (version == &version_1 && !names_memory(tail)))
			continue;
		for (int i = 0; i < 5; i++)
			fields[i] = strsep(&line, " ");
		if (!fields[4])
			continue;
		const char *root = unescape(fields[3]);
		size_t length = strcmp(root, "/") ? strlen(root) : 0;
		if (strncmp(path, root, length) == 0 && (!path[length] || path[length] == '/') &&
		    (!point || length <= *hidden_ret)) {
			point = unescape(fields[4]);
			*hidden_ret = length;
		}
	}
	return point;
}

static int64_t read_bytes_in(int mount, const char *path, const char *file)
{
	char text[32];
	if (file_read_at(mount, text, sizeof(text), ".%s/%s", path, file) <= 0)
		return LATT_UNKNOWN;
	int64_t bytes = has_prefix(text, "max") ? INT64_MAX : strtoll(text, NULL, 10);
	return bytes >= NO_LIMIT_FROM ? INT64_MAX : bytes;
}

const char *cgroup_read_memory(int directory, struct cgroup_memory *ret)
{
	AUTO_FREE char *memberships = file_read_all_at(directory, "cgroup", TEXT_LIMIT);
	AUTO_FREE char *mounts = file_read_all_at(AT_FDCWD, "/proc/self/mountinfo", TEXT_LIMIT);
	const struct version *version;
	char *path = find_membership(memberships, &version);
	if (!path)
		return "no cgroup counts its memory";
	if (has_prefix(path, "/..") && (!path[3] || path[3] == '/'))
		return "its cgroup is outside our cgroup namespace";
	size_t hidden = 0;
	const char *point = find_mount(mounts, version, path, &hidden);
	AUTO_CLOSE int mount = point ? open(point, O_PATH | O_CLOEXEC) : -1;
	if (mount < 0 ||
	    (path[hidden] && faccessat(mount, path + hidden + 1, X_OK, AT_EACCESS) < 0 &&
	     path[hidden + 1]))
		return "its cgroup is not mounted where we can read it";

	// The top cgroup of version 2 has neither file, nor has one whose parent keeps the
	// controller.
	*ret = (struct cgroup_memory){ .limit = INT64_MAX, .usage = LATT_UNKNOWN };
	snprintf(ret->path, sizeof(ret->path), "%s", path);
	for (char *slash = path + strlen(path); slash; slash = strrchr(path + hidden, '/')) {
		*slash = '\0';
		int64_t limit = read_bytes_in(mount, path + hidden, version->limit);
		if (limit == LATT_UNKNOWN || (limit >= ret->limit && ret->usage != LATT_UNKNOWN))
			continue;
		ret->limit = limit;
		ret->usage = read_bytes_in(mount, path + hidden, version->usage);
		snprintf(ret->path, sizeof(ret->path), "%s", *path ? path : "/");
	}
	return NULL;
}

static struct latt_error *frozen(pid_t pid, const char *mount, const char *path, const char *file,
				 const char *thawed)
{
	struct latt_error *error = error_create(
		LATT_ERROR_BUSY,
		"process %d is in the frozen cgroup %s; unpause it, or write %s to its %s", pid,
		path, thawed, file);
	// The path may be of the target's choosing, and must not get out of its quotes.
	return strchr(path, '\'')
		       ? error
		       : error_suggest(error, "echo %s | sudo tee '" CGROUP_ROOT "%s%s/%s'", thawed,
				       mount, path, file);
}

static struct latt_error *check_thawed(pid_t pid, const char *controllers, const char *path)
{
	char text[256] = "";
	if (strcmp(controllers, "freezer") == 0) {
		file_read_at(AT_FDCWD, text, sizeof(text), CGROUP_ROOT "/freezer%s/freezer.state",
			     path);
		return has_prefix(text, "FR")
			       ? frozen(pid, "/freezer", path, "freezer.state", "THAWED")
			       : NULL;
	}
	if (*controllers)
		return NULL;
	const char *mount = "";
	if (file_read_at(AT_FDCWD, text, sizeof(text), CGROUP_ROOT "%s/cgroup.events", path) < 0) {
		mount = "/unified";
		file_read_at(AT_FDCWD, text, sizeof(text), CGROUP_ROOT "%s%s/cgroup.events", mount,
			     path);
	}
	return strstr(text, "frozen 1") ? frozen(pid, mount, path, "cgroup.freeze", "0") : NULL;
}

struct latt_error *cgroup_check_thawed(int directory, pid_t pid)
{
	AUTO_FREE char *memberships = file_read_all_at(directory, "cgroup", TEXT_LIMIT);
	const char *controllers;
	for (char *rest = memberships, *path; (path = cgroups_next_path(&rest, &controllers));)
		TRY(check_thawed(pid, controllers, path));
	return NULL;
}
