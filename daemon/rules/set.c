#include "daemon/rules/set.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <lateattach/lateattach.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "daemon/rules/parse.h"
#include "daemon/rules/trust.h"
#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/tool_name.h"
#include "proto/macros.h"
#include "proto/text.h"

#define SUFFIX ".conf"
#define WILDCARDS "*?["
#define DEV_NULL makedev(1, 3)

static bool look_up_user(struct rule_value *user, struct rule_fault *fault)
{
	unsigned long long number = strtoull(user->text, NULL, 10);
	if (!user->text[strspn(user->text, "0123456789")] && number < (uid_t)-1) {
		user->uid = (uid_t)number;
		return true;
	}
	const struct passwd *entry = getpwnam(user->text);
	if (!entry)
		return rule_fail(fault, user->line,
				 "there is no user '%.60s'; add the user, or give a number",
				 user->text);
	user->uid = entry->pw_uid;
	return true;
}

// The kernel names an executable by its real path, so that is added for one that goes through a
// symbolic link. Of a pattern, the directories before the first wildcard are resolved.
static bool add_real_path(struct rule *rule, struct rule_value given, struct rule_fault *fault)
{
	size_t length = strcspn(given.text, WILDCARDS);
	while (given.text[length] && given.text[length] != '/')
		length--;
	AUTO_FREE char *start = strndup(given.text, length);
	AUTO_FREE char *real = start ? realpath(start, NULL) : NULL;
	if (!real || strcmp(real, start) == 0)
		return true;
	char *path;
	if (asprintf(&path, "%s%s", real, given.text + length) < 0)
		path = NULL;
	return rule_add(rule, RULE_EXECUTABLE, path, given.line, fault);
}

// Bundled tools lie beside liblateattach.
static char *tool_file(const char *tool)
{
	int length = (int)tool_location_length(tool);
	if (*tool == '/')
		return strndup(tool, (size_t)length);
	Dl_info engine;
	AUTO_FREE char *library =
		dladdr(latt_version, &engine) ? realpath(engine.dli_fname, NULL) : NULL;
	if (!library)
		return NULL;
	*strrchr(library, '/') = '\0';
	char *path;
	return asprintf(&path, "%s/lateattach/tools/%.*s" TOOL_SUFFIX, library, length, tool) < 0
		       ? NULL
		       : path;
}

static bool check_tool(const struct rule_value *tool, struct rule_fault *fault)
{
	AUTO_FREE char *path = tool_file(tool->text);
	struct stat status;
	if (*tool->text != '/' && (!path || stat(path, &status) < 0))
		return rule_fail(fault, tool->line,
				 "there is no bundled tool called %.*s; for one of your own, give "
				 "its whole path",
				 (int)tool_location_length(tool->text), tool->text);
	if (!path)
		return rule_fail(fault, tool->line, "out of memory");
	if (!trust_check(path, tool->line, fault))
		return false;
	return (stat(path, &status) == 0 && S_ISREG(status.st_mode)) ||
	       rule_fail(fault, tool->line, "%s is not a file; name the tool's library", path);
}

bool rule_check_tools(const struct rule *rule, struct rule_fault *fault)
{
	FOR_EACH (tool, rule->lists[RULE_TOOL].values, rule->lists[RULE_TOOL].count)
		if (!check_tool(tool, fault))
			return false;
	return true;
}

static bool look_up(struct rule *rule, struct rule_fault *fault)
{
	const struct rule_list *executables = &rule->lists[RULE_EXECUTABLE];
	for (size_t i = 0, given = executables->count; i < given; i++)
		if (!add_real_path(rule, executables->values[i], fault))
			return false;
	FOR_EACH (user, rule->lists[RULE_USER].values, rule->lists[RULE_USER].count)
		if (!look_up_user(user, fault))
			return false;
	return rule_check_tools(rule, fault);
}

// Returns memory to be freed, or NULL. A link to /dev/null reads as empty, as it does for systemd.
static char *read_text(const char *path, size_t *size_ret, struct rule_fault *fault)
{
	struct stat status;
	bool found = stat(path, &status) == 0;
	bool is_null = found && S_ISCHR(status.st_mode) && status.st_rdev == DEV_NULL;
	if (!is_null && !trust_check(path, 0, fault))
		return NULL;
	if (!is_null && !(found && S_ISREG(status.st_mode))) {
		rule_fail(fault, 0, "it is not a regular file; remove it");
		return NULL;
	}
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char *text = fd < 0 ? NULL : file_read_all(fd, RULE_MAX_FILE_SIZE, size_ret);
	if (text && *size_ret <= RULE_MAX_FILE_SIZE)
		return text;
	if (text || errno == EFBIG)
		rule_fail(fault, 0, "it is longer than the limit of %d bytes", RULE_MAX_FILE_SIZE);
	else
		rule_fail(fault, 0, "cannot read it: %s", strerror(errno));
	free(text);
	return NULL;
}

static bool keep(struct rule_set *set, struct rule *rule, const char *file_name,
		 struct rule_fault *fault)
{
	AUTO_FREE char *name = strndup(file_name, strlen(file_name) - strlen(SUFFIX));
	rule->name = name ? text_escape(name, true) : NULL;
	struct rule *slot = rule->name ? ARRAY_APPEND(set->rules, set->count) : NULL;
	if (slot)
		*slot = *rule;
	return slot || rule_fail(fault, 0, "out of memory");
}

static bool load_file(struct rule_set *set, const char *path, struct rule_fault *fault)
{
	size_t size;
	AUTO_FREE char *text = read_text(path, &size, fault);
	struct rule rule;
	enum rule_parsed parsed = text ? rule_parse(text, size, &rule, fault) : RULE_BAD;
	if (parsed != RULE_GOOD)
		return parsed == RULE_BLANK;
	if (look_up(&rule, fault) && keep(set, &rule, strrchr(path, '/') + 1, fault))
		return true;
	rule_deinit(&rule);
	return false;
}

static size_t report(rule_complaint *complain, const char *path, const struct rule_fault *fault)
{
	char line[16] = "", message[PATH_MAX + sizeof(line) + sizeof(fault->text) + 2];
	if (fault->line)
		snprintf(line, sizeof(line), ":%d", fault->line);
	snprintf(message, sizeof(message), "%s%s: %s", path, line, fault->text);
	AUTO_FREE char *escaped = text_escape(message, true);
	complain(escaped ? escaped : "out of memory");
	return 1;
}

// Editors keep their locks and drafts under names that begin with a dot.
static int is_rule_file(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');
	return *entry->d_name != '.' && suffix && strcmp(suffix, SUFFIX) == 0;
}

size_t rule_set_load(const char *directory, rule_complaint *complain, struct rule_set *ret)
{
	*ret = (struct rule_set){ 0 };
	struct rule_fault fault;
	if (access(directory, F_OK) < 0 && errno == ENOENT)
		return 0;
	if (!trust_check(directory, 0, &fault))
		return report(complain, directory, &fault);
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_rule_file, alphasort);
	bool listed = count >= 0 && count <= RULE_SET_MAX_FILES;
	if (count < 0)
		rule_fail(&fault, 0, "cannot list it: %s", strerror(errno));
	else if (!listed)
		rule_fail(&fault, 0, "it has more rules than the limit of %d", RULE_SET_MAX_FILES);
	size_t bad = listed ? 0 : report(complain, directory, &fault);
	for (int i = 0; i < count; i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s%s%s", directory,
			 directory[strlen(directory) - 1] == '/' ? "" : "/", entries[i]->d_name);
		if (listed && !load_file(ret, path, &fault))
			bad += report(complain, path, &fault);
		free(entries[i]);
	}
	return bad;
}

void rule_set_deinit(struct rule_set *set)
{
	FOR_EACH (rule, set->rules, set->count)
		rule_deinit(rule);
	free(set->rules);
	*set = (struct rule_set){ 0 };
}
