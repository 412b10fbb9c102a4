// `trace`: options that stand for tools, and kernel tracepoints.
#include <string.h>

#include "cli/command.h"
#include "libattach/base/scope.h"

// All patterns go to one copy of the tool, so that a call is told once if several match it.
static enum exit_status add_calls(struct command *command, const struct option_spec *spec,
				  const char *pattern)
{
	if (!*pattern)
		return FAIL(EXIT_USAGE, "the pattern is empty; give one, as in --calls 'MPI_*'");
	struct json_object *tool = json_member(command->own, "calls");
	AUTO_FREE char *text = tool ? text_format("%s+%s", json_object_get_string(tool), pattern)
				    : text_format("calls:match=%s", pattern);
	for (char *comma = text; (comma = strchr(comma, ','));)
		*comma = '+';
	if (tool)
		json_object_set_string(tool, text);
	else
		json_add(command->own, "calls",
			 json_object_get(option_append(command->request, "tools", text)));
	return EXIT_DONE;
}

static enum exit_status add_gpu(struct command *command, const struct option_spec *spec,
				const char *none)
{
	if (!json_member(command->own, "gpu"))
		json_add(command->own, "gpu",
			 json_object_get(option_append(command->request, "tools", "gpu")));
	return EXIT_DONE;
}

static enum exit_status add_tracepoints(struct command *command, const struct option_spec *spec,
					const char *list)
{
	option_append_each(command->own, "tracepoint", list);
	return EXIT_DONE;
}

static enum exit_status check(const struct command *command)
{
	if (json_member(command->request, "tools") || json_member(command->own, "tracepoint"))
		return EXIT_DONE;
	return FAIL(EXIT_USAGE,
		    "trace needs to know what to record; give --calls, --gpu or --tracepoint");
}

static const struct option_spec options[] = {
	{ "calls", "PATTERN", "calls to these functions, as in 'MPI_*,read'", add_calls },
	{ "gpu", NULL, "GPU API calls, queues, kernels and copies", add_gpu },
	{ "tracepoint", "NAME", "also the kernel's, as in 'amdgpu:*'", add_tracepoints },
	{ 0 },
};

VERB(trace) = {
	.name = "trace",
	.place = 110,
	.method = "Attach",
	.usage = "PID",
	.summary = "Record calls and GPU work; or those of a command, after --",
	.examples = "  lateattach trace 4242 --calls 'MPI_*' -d 10s\n"
		    "  lateattach trace 4242 --gpu -o run.pftrace\n"
		    "  lateattach trace --calls 'malloc,free' -- ls -l\n",
	.options = OPTIONS_PROCESS | OPTION_LABEL | OPTION_COMMAND | OPTION_YES | OPTION_WAIT |
		   OPTION_TOOL | OPTION_DURATION | OPTION_EXACT | OPTION_FOLLOW |
		   OPTION_ASSUME_SECCOMP_OK | OPTION_TRACES,
	.own_options = options,
	.check = check,
	.tells_logs = true,
};
