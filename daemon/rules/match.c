#include "daemon/rules/match.h"

#include <fnmatch.h>
#include <string.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

// A backslash stands for itself, since systemd writes a dash in a unit's name as \x2d.
static bool fits(const struct rule_value *pattern, const char *text, int flags)
{
	return strcmp(pattern->text, text) == 0 ||
	       fnmatch(pattern->text, text, flags | FNM_NOESCAPE) == 0;
}

static bool by_executable(const struct rule_value *value, struct subject *subject)
{
	return fits(value, subject->executable, FNM_PATHNAME);
}

// The kernel cuts a process's name to 15 bytes, and a script's name is not its executable's.
static bool by_name(const struct rule_value *value, struct subject *subject)
{
	const char *slash = strrchr(subject->executable, '/');
	return (slash && fits(value, slash + 1, 0)) || fits(value, subject_name(subject), 0);
}

static bool by_user(const struct rule_value *value, struct subject *subject)
{
	return value->uid == subject_user(subject);
}

// Cuts the next line, "N:controllers:path", from /proc/PID/cgroup. Returns its path, or NULL.
static char *next_cgroup(char **rest, const char **controllers_ret)
{
	for (char *line; (line = strsep(rest, "\n"));) {
		strsep(&line, ":");
		*controllers_ret = strsep(&line, ":");
		if (line)
			return line;
	}
	return NULL;
}

static bool by_cgroup(const struct rule_value *value, struct subject *subject)
{
	AUTO_FREE char *lines = strdup(subject_cgroups(subject));
	const char *controllers;
	for (char *rest = lines, *path; (path = next_cgroup(&rest, &controllers));)
		if (strcmp(value->text, "/") == 0 ||
		    fits(value, path, FNM_PATHNAME | FNM_LEADING_DIR))
			return true;
	return false;
}

// systemd names each cgroup for its unit, after an underscore if the name could be taken for one
// of the kernel's. It uses the unified hierarchy, or else one of its own.
static bool by_unit(const struct rule_value *value, struct subject *subject)
{
	AUTO_FREE char *lines = strdup(subject_cgroups(subject));
	const char *controllers;
	for (char *rest = lines, *path; (path = next_cgroup(&rest, &controllers));) {
		if (*controllers && strcmp(controllers, "name=systemd") != 0)
			continue;
		for (const char *unit; (unit = strsep(&path, "/"));)
			if (strchr(unit, '.') && fits(value, unit + (*unit == '_'), 0))
				return true;
	}
	return false;
}

static bool (*const tests[RULE_MATCH_KEYS])(const struct rule_value *, struct subject *) = {
	[RULE_EXECUTABLE] = by_executable, [RULE_NAME] = by_name, [RULE_USER] = by_user,
	[RULE_CGROUP] = by_cgroup,	   [RULE_UNIT] = by_unit,
};

static bool key_matches(const struct rule *rule, enum rule_key key, struct subject *subject)
{
	FOR_EACH (value, rule->lists[key].values, rule->lists[key].count)
		if (tests[key](value, subject))
			return true;
	return !rule->lists[key].count;
}

bool rule_matches(const struct rule *rule, struct subject *subject)
{
	for (enum rule_key key = 0; key < RULE_MATCH_KEYS; key++)
		if (!key_matches(rule, key, subject))
			return false;
	return true;
}
