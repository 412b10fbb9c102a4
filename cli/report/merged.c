// `report` for merged views: reopening them, merging them, and comparing them.
#include <fcntl.h>
#include <string.h>

#include "cli/many/gather.h"
#include "cli/merge/compare.h"
#include "cli/merge/merger.h"
#include "cli/merge/parts.h"
#include "cli/report/report.h"
#include "cli/views/views.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define MAX_FILE_SIZE ((size_t)256 << 20)
#define SPACE " \t\r\n"

// By its first key. That is any of ours if something has sorted them, as `jq -S` does.
static bool recognises(const char *path, const char *head, size_t size)
{
	static const char *const keys[] = { "\"merged\"", "\"version\"", "\"narrowed\"",
					    "\"groups\"", "\"failed\"" };
	const char *start = head + strspn(head, SPACE);
	if (*start++ != '{')
		return false;
	start += strspn(start, SPACE);
	FOR_EACH (key, keys, ARRAY_SIZE(keys))
		if (strncmp(start, *key, strlen(*key)) == 0)
			return true;
	return false;
}

static enum exit_status read_json(const char *path, struct json_object **ret)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size;
	AUTO_FREE char *text = fd < 0 ? NULL : file_read_all(fd, MAX_FILE_SIZE, &size);
	if (!text)
		return FAIL(EXIT_FAILED, "cannot read %s: %s; check the file", path,
			    strerror(errno));
	struct json_tokener *tokener = json_tokener_new();
	if (!tokener)
		message_out_of_memory();
	*ret = json_tokener_parse_ex(tokener, text, (int)size);
	enum json_tokener_error error = json_tokener_get_error(tokener);
	size_t end = json_tokener_get_parse_end(tokener);
	json_tokener_free(tokener);
	if (!error && end + strspn(text + end, SPACE) == size)
		return EXIT_DONE;
	return FAIL(EXIT_FAILED, "%s, byte %zu: %s; save the view again", path, end,
		    error == json_tokener_continue ? "the file is cut short"
		    : error			   ? json_tokener_error_desc(error)
						   : "there is more after the view");
}

static uint64_t count_processes(struct json_object *view)
{
	uint64_t count = 0;
	FOR_EACH_JSON (group, json_member(view, "groups")) {
		AUTO_RANGES struct ranges members = { 0 };
		set_read(group, set_key_of(group), &members);
		count += ranges_size(&members);
	}
	return count;
}

// `kind` is the one that they must have, or NULL for that of the first.
static enum exit_status merge_files(const char *const *paths, const char *kind,
				    struct json_object **ret)
{
	struct merger *merger = merger_create(kind);
	enum exit_status status = EXIT_DONE;
	bool narrowed = false;
	uint64_t given = 0;
	for (const char *const *path = paths; !status && *path; path++) {
		AUTO_JSON struct json_object *view = NULL;
		if ((status = read_json(*path, &view)))
			break;
		merger = merger ?: merger_create(json_member_text(view, "merged"));
		const char *complaint = merger ? merger_add_merged(merger, view)
					       : "it is no merged view that this lateattach knows";
		if (complaint)
			status = FAIL(EXIT_FAILED,
				      "%s: %s; give views of one kind, as they were saved", *path,
				      complaint);
		else
			given += count_processes(view);
		narrowed |= json_member_int(view, "narrowed");
	}
	if (!status)
		*ret = merger_finish(merger, narrowed);
	if (!status && given > count_processes(*ret))
		message("some processes are in several of the views, and count in each; --diff "
			"compares two looks");
	merger_destroy(merger);
	return status;
}

static enum exit_status run(const struct command *command, struct output *output)
{
	AUTO_JSON struct json_object *view = NULL, *base = NULL;
	const char *base_path = json_member_text(command->request, "diff");
	if (command->trace_format && !command->json)
		return FAIL(EXIT_USAGE, "a merged view is written as text or JSON; choose one");
	enum exit_status status = merge_files((const char *const *)command->files, NULL, &view);
	if (!status && base_path)
		status = merge_files((const char *const[]){ base_path, NULL },
				     json_member_text(view, "merged"), &base);
	if (status || (status = output_begin(output)))
		return status;
	AUTO_JSON struct json_object *reply =
		base ? merged_compare(base, view) : json_object_get(view);
	if (command->json)
		json_print(reply, output->stream);
	else
		(base ? view_compared : view_merged)(output->stream, reply, command);
	struct json_object *failed = command->json ? NULL : json_member(view, "failed");
	FOR_EACH_JSON (failure, failed)
		gather_tell_failure(failure, true);
	return EXIT_DONE;
}

const struct report_kind report_merged = { "a merged view", recognises, run };
