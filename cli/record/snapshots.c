#include "cli/record/snapshots.h"

#include <string.h>

#include "cli/report/present.h"
#include "libattach/base/scope.h"

static char *numbered_path(const char *path, int64_t number, const char *host, int64_t pid)
{
	const char *name = basename(path), *extension = strchr(name + (*name == '.'), '.') ?: "";
	AUTO_FREE char *process = host	? text_format(".%s.%ld", host, pid)
				  : pid ? text_format(".%ld", pid)
					: NULL;
	// A node's name is its own text.
	for (char *slash = process; slash && (slash = strchr(slash, '/'));)
		*slash = '_';
	return text_format("%.*s%s.%ld%s", (int)(strlen(path) - strlen(extension)), path,
			   process ?: "", number, extension);
}

enum exit_status snapshots_present(struct profile *snapshot, int64_t number, const char *host,
				   int64_t pid, const struct command *command)
{
	AUTO_FREE char *path = command->output_path
				       ? numbered_path(command->output_path, number, host, pid)
				       : NULL;
	struct output output = { command->launch ? stderr : stdout };
	if (path && output_open(&output, path))
		return EXIT_FAILED;
	if (pid)
		message("snapshot %ld of process %ld%s%s%s%s", number, pid, host ? " on " : "",
			host ?: "", path ? ": " : "", path ?: "");
	else
		message("snapshot %ld%s%s", number, path ? ": " : "", path ?: "");
	present_choose_value(snapshot, command); // The result will fail for it.
	enum exit_status status = present_profile(snapshot, NULL, command, &output);
	fflush(stdout);
	return path ? output_close(&output, status) : status;
}
