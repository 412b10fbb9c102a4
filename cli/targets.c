#include "cli/targets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "cli/quantity.h"
#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define NAME_SIZE 16

struct candidate {
	pid_t pid, parent;
	bool is_chosen;
};

struct census {
	size_t count;
	struct candidate *candidates; // By id.
};

static bool is_ours(const char *program)
{
	size_t length = strcspn(program, " "); // " (deleted)" may follow.
	return length >= strlen("lateattach") && strncmp(program, "lateattachd", length) == 0;
}

// A script's process is named after the script, or else has it as its first argument.
static bool has_name(int proc, pid_t pid, const char *name, const char *program, const char *text)
{
	char words[PATH_MAX];
	if (strstr(name, text) || strstr(program, text))
		return true;
	ssize_t size = file_read_at(proc, words, sizeof(words), "%d/cmdline", pid);
	if (size <= 0)
		return false;
	const char *script = (ssize_t)strlen(words) + 1 < size ? words + strlen(words) + 1 : "";
	return strstr(basename(words), text) ||
	       (*name && strncmp(basename(script), name, NAME_SIZE - 1) == 0 &&
		strstr(basename(script), text));
}

// "pid (name) state parent ...". Returns false for what cannot be a target.
static bool read_candidate(int proc, const char *text, struct candidate *candidate)
{
	char stat[512], link[32], path[PATH_MAX] = "";
	if (file_read_at(proc, stat, sizeof(stat), "%d/stat", candidate->pid) <= 0)
		return false;
	char *name = strchr(stat, '('), *end = strrchr(stat, ')');
	if (!name || !end || strlen(end) < strlen(") S 0"))
		return false;
	*end = '\0';
	candidate->parent = (pid_t)strtol(end + strlen(") S"), NULL, 10);
	snprintf(link, sizeof(link), "%d/exe", candidate->pid);
	// A kernel thread has no program. Nor has a zombie, but other threads may live on.
	if (readlinkat(proc, link, path, sizeof(path) - 1) < 0 && errno == ENOENT && end[2] != 'Z')
		return false;
	if (candidate->pid == getpid() || is_ours(*path ? basename(path) : name + 1))
		return false;
	candidate->is_chosen =
		text && has_name(proc, candidate->pid, name + 1, basename(path), text);
	return true;
}

static int compare_ids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static void take_census(const char *text, struct census *census)
{
	DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		struct candidate candidate;
		if (!quantity_parse_id(entry->d_name, &candidate.pid) ||
		    !read_candidate(dirfd(proc), text, &candidate))
			continue;
		struct candidate *slot = ARRAY_APPEND(census->candidates, census->count);
		if (!slot)
			message_out_of_memory();
		*slot = candidate;
	}
	if (proc)
		closedir(proc);
	if (census->count)
		qsort(census->candidates, census->count, sizeof(struct candidate), compare_ids);
}

static void choose_descendants(const struct census *census, pid_t root)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		FOR_EACH (each, census->candidates, census->count) {
			const struct candidate *parent =
				bsearch(&each->parent, census->candidates, census->count,
					sizeof(*parent), compare_ids);
			if (!each->is_chosen &&
			    ((root && each->parent == root) || (parent && parent->is_chosen)))
				each->is_chosen = has_grown = true;
		}
	}
}

static void add(struct targets *targets, pid_t pid)
{
	pid_t *slot = ARRAY_APPEND(targets->pids, targets->count);
	if (!slot)
		message_out_of_memory();
	*slot = pid;
}

static pid_t process_of(pid_t tid)
{
	char status[1024];
	return file_read_at(AT_FDCWD, status, sizeof(status), "/proc/%d/status", tid) > 0
		       ? (pid_t)file_field_number(status, "Tgid", 10, tid)
		       : tid;
}

enum exit_status targets_select(const struct command *command, struct targets *ret)
{
	*ret = (struct targets){ 0 };
	pid_t given = (pid_t)json_member_int(command->request, "pid");
	if (given)
		add(ret, given);
	if (!(command->given & (OPTION_NAME | OPTION_TREE)))
		return EXIT_DONE;
	struct census census = { 0 };
	take_census(command->name, &census);
	if (command->given & OPTION_TREE)
		choose_descendants(&census, process_of(given));
	FOR_EACH (candidate, census.candidates, census.count)
		if (candidate->is_chosen)
			add(ret, candidate->pid);
	free(census.candidates);
	return ret->count
		       ? EXIT_DONE
		       : FAIL(EXIT_FAILED, "no process has '%s' in its name; look for it with ps",
			      command->name);
}

struct command targets_command_for(const struct command *command, pid_t pid)
{
	struct command one = *command;
	one.request = NULL;
	if (json_object_deep_copy(command->request, &one.request, NULL) < 0)
		message_out_of_memory();
	json_object_object_del(one.request, "tree");
	json_object_object_add(one.request, "pid", json_int(pid));
	return one;
}
