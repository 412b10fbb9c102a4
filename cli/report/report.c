#include "cli/report/report.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/report/present.h"
#include "cli/trace/format.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

// The first that recognises a file has it. NULL ends the list.
static const struct report_kind *const kinds[] = {
	&report_merged,
	&report_traces,
	&report_profiles,
	NULL,
};

static bool is_output(const struct stat *file, const struct output *output)
{
	struct stat written;
	return fstat(fileno(output->stream), &written) == 0 && written.st_dev == file->st_dev &&
	       written.st_ino == file->st_ino;
}

static enum exit_status identify(const char *path, const struct output *output,
				 const struct report_kind **ret)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat file;
	if (fd < 0 || fstat(fd, &file) < 0)
		return FAIL(EXIT_FAILED, "cannot read %s: %s; check the name", path,
			    strerror(errno));
	if (!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode))
		return FAIL(EXIT_FAILED, "%s is not a plain file; save its content in one", path);
	if (is_output(&file, output))
		return FAIL(EXIT_USAGE, "%s is to be both read and written; choose another with -o",
			    path);
	char head[REPORT_HEAD_SIZE + 1] = "";
	ssize_t size = S_ISDIR(file.st_mode) ? 0 : read(fd, head, REPORT_HEAD_SIZE);
	if (size < 0)
		return FAIL(EXIT_FAILED, "cannot read %s: %s; check the file", path,
			    strerror(errno));
	for (const struct report_kind *const *kind = kinds; *kind; kind++) {
		if ((*kind)->recognises(path, head, (size_t)size)) {
			*ret = *kind;
			return EXIT_DONE;
		}
	}
	if (!size && !S_ISDIR(file.st_mode))
		return FAIL(EXIT_FAILED, "%s, byte 0: the file is empty; record it again", path);
	return FAIL(EXIT_FAILED,
		    "%s, byte 0: this is no recording that report reads; give a profile (.pb.gz, "
		    ".folded), a trace (.ctf, .pftrace, .jsonl), or the JSON of stacks or inspect "
		    "on several processes",
		    path);
}

// Whether it asks for what only a profile has.
static bool is_for_profiles(const struct command *command)
{
	static const char *const keys[] = { "fail_above", "focus",   "drop",
					    "collapse",	  "callers", "callees" };
	FOR_EACH (key, keys, ARRAY_SIZE(keys))
		if (json_member(command->request, *key))
			return true;
	return present_format(command);
}

static enum exit_status report_on(const struct command *command, struct output *output)
{
	const char *base = json_member_text(command->request, "diff");
	bool by_label = json_member(command->request, "by");
	if (by_label && (command->trace_format || base || is_for_profiles(command)))
		return FAIL(EXIT_USAGE, "--by is a view of its own, as text or JSON; leave out "
					"other views, filters and formats");
	const struct report_kind *first = NULL, *kind = NULL;
	enum exit_status status = identify(command->files[0], output, &first);
	if (!status && first != &report_traces && command->trace_format &&
	    command->trace_format->is_binary)
		return FAIL(EXIT_USAGE, "%s is %s, but %s is for events; choose another format",
			    command->files[0], first->name, command->trace_format->name);
	for (char **path = command->files + 1; !status && *path; path++) {
		status = identify(*path, output, &kind);
		if (!status && kind != first)
			return FAIL(EXIT_FAILED, "%s is %s, but %s is %s; report on them apart",
				    command->files[0], first->name, *path, kind->name);
	}
	if (!status && by_label && first != &report_profiles && first != &report_traces)
		return FAIL(EXIT_USAGE, "%s is %s, which has no labels; leave out --by",
			    command->files[0], first->name);
	if (!status && base)
		status = identify(base, output, &kind);
	if (!status && first != &report_profiles &&
	    (is_for_profiles(command) || command->value || (base && first != &report_merged)))
		return FAIL(EXIT_USAGE, "%s is %s, but %s", command->files[0], first->name,
			    present_format(command)
				    ? "that format is for a profile; choose another"
				    : "those options are for a profile; leave them out");
	return status ? status : first->run(command, output);
}

struct given_file {
	dev_t device;
	ino_t inode;
	char **path;
};

static int compare_files(const void *first, const void *second)
{
	const struct given_file *a = first, *b = second;
	return COMPARE(a->device, b->device) ?: COMPARE(a->inode, b->inode)
					     ?: COMPARE(a->path, b->path);
}

// Patterns that overlap name a file twice, and so does a link such as `latest`. To be freed.
static char **each_file_once(char *const *paths)
{
	size_t count = 1, found = 0, kept = 1;
	while (paths[count])
		count++;
	char **list =
		memcpy(allocate((count + 1) * sizeof(*list)), paths, (count + 1) * sizeof(*list));
	AUTO_FREE struct given_file *files = allocate((count + 1) * sizeof(*files));
	struct stat file;
	FOR_EACH (path, list, count)
		if (stat(*path, &file) == 0)
			files[found++] = (struct given_file){ file.st_dev, file.st_ino, path };
	qsort(files, found, sizeof(*files), compare_files);
	const struct given_file *first = files;
	FOR_EACH (each, files, found) {
		if (each == first || each->device != first->device || each->inode != first->inode) {
			first = each;
			continue;
		}
		if (strcmp(*each->path, *first->path) == 0)
			message("%s is given twice, and counts once", *each->path);
		else
			message("%s is the same file as %s, and counts once", *each->path,
				*first->path);
		*each->path = NULL;
	}
	// The first is nobody's repeat.
	FOR_EACH (path, list + 1, count - 1)
		if (*path)
			list[kept++] = *path;
	list[kept] = NULL;
	return list;
}

enum exit_status report_run(const struct command *command, struct output *output)
{
	AUTO_FREE char **files = each_file_once(command->files);
	struct command once = *command;
	once.files = files;
	return report_on(&once, output);
}
