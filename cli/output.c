#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libattach/base/scope.h"

static enum exit_status cannot_open(const char *path)
{
	return FAIL(EXIT_FAILED, "cannot write to %s: %s; %schoose another place with -o", path,
		    strerror(errno), errno == ENOSPC || errno == EDQUOT ? "make room, or " : "");
}

// Only a write shows a quota, or what is reserved for root. This one leaves nothing behind.
static bool is_full(const char *directory)
{
	AUTO_CLOSE int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	return (fd < 0 || write(fd, "", 1) < 0) && (errno == ENOSPC || errno == EDQUOT);
}

// Sets errno if it returns false. A file that has content makes room as it is replaced.
static bool takes_writes(int fd, const char *path)
{
	struct stat file;
	if (fstat(fd, &file) < 0)
		return false;
	if (S_ISCHR(file.st_mode))
		return write(fd, "", 0) == 0 || errno != ENOSPC;
	if (S_ISDIR(file.st_mode))
		return !is_full(path);
	AUTO_FREE char *copy = S_ISREG(file.st_mode) && !file.st_size ? strdup(path) : NULL;
	const char *directory = copy ? dirname(copy) : NULL;
	struct stat around;
	return !directory || stat(directory, &around) < 0 || around.st_dev != file.st_dev ||
	       !is_full(directory);
}

static enum exit_status check_room(struct output *output)
{
	if (!output->path || takes_writes(fileno(output->stream), output->path))
		return EXIT_DONE;
	return output_close(output, cannot_open(output->path));
}

enum exit_status output_open(struct output *output, const char *path)
{
	*output = (struct output){ path ? fopen(path, "wxe") : stdout, path };
	output->created = path && output->stream;
	if (!output->stream && errno == EEXIST)
		output->stream = fopen(path, "ae");
	if (!output->stream)
		return cannot_open(path);
	setvbuf(output->stream, output->buffer, _IOFBF, sizeof(output->buffer));
	return check_room(output);
}

enum exit_status output_open_directory(struct output *output, const char *path)
{
	*output = (struct output){ NULL, path, mkdir(path, 0777) == 0 };
	int fd = output->created || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
						    : -1;
	if (fd >= 0 && faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) == 0 &&
	    (output->stream = fdopen(fd, "r")))
		return check_room(output);
	close_if_open(&fd);
	return cannot_open(path);
}

void output_use_stderr(struct output *output)
{
	output->stream = stderr;
}

enum exit_status output_begin(struct output *output)
{
	output->begun = true;
	int fd = fileno(output->stream);
	struct stat file;
	if (output->path && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && ftruncate(fd, 0) < 0)
		return output_failure(output, errno);
	return EXIT_DONE;
}

enum exit_status output_failure(const struct output *output, int number)
{
	// A reader such as head has had enough, which is no news to whoever started it.
	if (number == EPIPE && !output->path)
		return EXIT_FAILED;
	return FAIL(EXIT_FAILED, "cannot write to %s: %s; the results are cut short, so %s",
		    output->path	       ? output->path
		    : output->stream == stderr ? "standard error"
					       : "standard output",
		    strerror(number),
		    number == ENOSPC || number == EDQUOT ? "make room and try again"
							 : "send them elsewhere with -o");
}

enum exit_status output_close(struct output *output, enum exit_status status)
{
	bool failed = ferror(output->stream);
	if (((output->stream == stderr ? fflush : fclose)(output->stream) != 0 || failed) &&
	    status == EXIT_DONE)
		status = output_failure(output, errno);
	if (output->created && !output->begun)
		remove(output->path);
	return status;
}
