#include "cli/report/present.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "profile/formats.h"
#include "proto/macros.h"

#define TOP_ENTRIES 20
#define RESCUE_SUFFIX ".pb.gz"

const struct profile_format *present_format(const struct command *command)
{
	if (command->format)
		return profile_format_named(command->format);
	return command->output_path && !(command->given & OPTION_JSON)
		       ? profile_format_of_path(command->output_path)
		       : NULL;
}

enum exit_status present_choose_value(struct profile *profile, const struct command *command)
{
	if (!command->value)
		return EXIT_DONE;
	size_t type = profile_find_type(profile, command->value);
	if (type < profile->type_count) {
		profile_choose_type(profile, type);
		return EXIT_DONE;
	}
	AUTO_BUFFER struct buffer names = { 0 };
	FOR_EACH (each, profile->types, profile->type_count) {
		const char *name = profile_text(profile, each->name);
		buffer_append(&names, ", ", each == profile->types ? 0 : strlen(", "));
		buffer_append(&names, name, strlen(name));
	}
	return FAIL(EXIT_USAGE, "the profile has no value '%s'; choose from %s", command->value,
		    names.data ?: "");
}

// A recording cannot be made again.
static void rescue(const struct profile *profile)
{
	const char *directories[] = { getenv("TMPDIR"), "/tmp", "/var/tmp" };
	FOR_EACH (directory, directories, ARRAY_SIZE(directories)) {
		char path[4096];
		snprintf(path, sizeof(path), "%s/lateattach-XXXXXX" RESCUE_SUFFIX,
			 *directory ?: "");
		int fd = *directory ? mkostemps(path, strlen(RESCUE_SUFFIX), O_CLOEXEC) : -1;
		FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
		if (!stream)
			continue;
		bool written = profile_write_pprof(profile, stream) && !ferror(stream);
		if (fclose(stream) == 0 && written) {
			message("what was recorded is in %s; lateattach report converts it", path);
			return;
		}
		unlink(path);
	}
}

static void print_view(const struct profile *profile, struct profile_view view,
		       const struct command *command, bool json, FILE *stream)
{
	view.max_entries = json || command->given & OPTION_ALL ? 0 : TOP_ENTRIES;
	AUTO_JSON struct json_object *reply = profile_view(profile, &view);
	if (!reply)
		message_out_of_memory();
	if (json)
		json_print(reply, stream);
	else
		view_profile(stream, reply,
			     view.kind == PROFILE_CALLERS   ? "CALLER"
			     : view.kind == PROFILE_CALLEES ? "CALLEE"
							    : "FUNCTION",
			     !view.max_entries);
}

enum exit_status present_profile(const struct profile *profile, const struct profile_view *view,
				 const struct command *command, struct output *output)
{
	const struct profile_view shown = view ? *view : (struct profile_view){ PROFILE_FLAT };
	const struct profile_format *format = present_format(command);
	if (profile->fault)
		return FAIL(EXIT_FAILED, "cannot make the profile: %s", profile->fault);
	if (format && !format->holds_differences && profile_is_difference(profile))
		return FAIL(EXIT_USAGE, "a %s file cannot hold a difference; write .html or .pb.gz",
			    format->name);
	enum exit_status status = output_begin(output);
	if (!status && !format)
		print_view(profile, shown, command, command->json, output->stream);
	else if (!status && !format->write(profile, output->stream))
		message_out_of_memory();
	if (!status && (fflush(output->stream) != 0 || ferror(output->stream)))
		status = output_failure(output, errno);
	if (status && output->path && !command->files)
		rescue(profile);
	// Standard output is a command's own.
	if (format && output->path)
		print_view(profile, shown, command, false, command->launch ? stderr : stdout);
	return status;
}
