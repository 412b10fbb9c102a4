// `heap`: what allocates, and what leaks.
#include <sys/stat.h>

#include "cli/perform.h"
#include "cli/record/record.h"
#include "cli/report/present.h"
#include "cli/views/views.h"
#include "proto/strings.h"

static enum exit_status check(const struct command *command)
{
	if (command->given & OPTION_KEEP && (command->duration_ms || present_format(command)))
		return FAIL(EXIT_USAGE, "--keep returns at once, with no profile; give -d and -o "
					"to a later --every or --snapshot");
	// Each snapshot gets a file beside that of -o.
	const char *path = command->output_path;
	struct stat file;
	if (!path || !json_member(command->request, "every_ms") || stat(path, &file) < 0)
		return EXIT_DONE;
	if (S_ISREG(file.st_mode) && !has_prefix(path, "/dev/std") && !has_prefix(path, "/dev/fd/"))
		return EXIT_DONE;
	return FAIL(
		EXIT_USAGE,
		"--every writes numbered files, and %s is no plain file; name one, or leave out -o",
		path);
}

static enum exit_status act(const struct command *command, struct output *output)
{
	return (command->given & OPTION_KEEP ? perform_call : record_run)(command, output);
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	fprintf(stream, "recording in process %ld\n", json_member_int(reply, "pid"));
	view_hint(stream, reply, command);
}

static void hint(FILE *stream, const char *whom)
{
	fprintf(stream,
		"`lateattach heap %s --snapshot` shows it; `lateattach detach %s heap` ends it\n",
		whom, whom);
}

static const struct option_spec options[] = {
	{ "sample", "BYTES", "estimate from a block in so many, as 512K", option_set_size },
	{ "snapshot", NULL, "after --keep: what has grown since the last", option_set },
	{ "every", "TIME", "take a snapshot that often", option_set_time, "every_ms" },
	{ 0 },
};

VERB(heap) = {
	.name = "heap",
	.place = 130,
	.method = "Heap",
	.usage = "PID",
	.summary = "Find what allocates, and what leaks; also in a command, after --",
	.examples = "  lateattach heap 4242 -d 10s\n"
		    "  lateattach heap 4242 --keep --sample 512K\n"
		    "  lateattach heap 4242 --snapshot -o morning.html\n"
		    "  lateattach heap 4242 --every 10m -o night.pb.gz\n"
		    "  lateattach heap --value alloc_space -- ls -l\n",
	.options = OPTIONS_TALLY | OPTION_KEEP,
	.own_options = options,
	.check = check,
	.act = act,
	.print_text = view,
	.print_hint = hint,
};
