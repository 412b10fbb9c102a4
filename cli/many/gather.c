#include "cli/many/gather.h"

#include <string.h>

#include "cli/many/errand.h"
#include "cli/many/targets.h"
#include "cli/merge/merger.h"
#include "cli/progress.h"
#include "cli/views/views.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"

struct json_object *gather_create(void)
{
	struct json_object *all = json_object_new_object();
	json_add(all, "targets", json_object_new_array());
	json_add(all, "failed", json_object_new_array());
	return all;
}

struct json_object *gather_add(struct json_object *all, struct json_object *target,
			       struct json_object *reply)
{
	bool failed = service_failed(reply);
	struct json_object *entry =
		json_append_object(json_member(all, failed ? "failed" : "targets"));
	json_add(entry, "pid", json_object_get(json_member(target, "pid")));
	json_add(entry, "origin", json_object_get(json_member(target, "origin")));
	json_add(entry, failed ? "reason" : "result",
		 json_object_get(failed ? json_member(reply, "message") : reply));
	return entry;
}

bool gather_is_narrowed(const struct command *command)
{
	int others =
		json_object_object_length(command->selection) - !!(command->given & OPTION_TREE);
	return !json_member(command->selection, "job") || others > 1;
}

static struct json_object *finish(const struct command *command, struct merger *merger,
				  struct json_object *all)
{
	if (!merger)
		return json_object_get(all);
	FOR_EACH_JSON (failure, json_member(all, "failed"))
		merger_add_failure(merger, failure);
	return merger_finish(merger, gather_is_narrowed(command));
}

struct json_object *gather(const struct command *command, struct json_object *targets)
{
	size_t count = json_count(targets), blaming = 0;
	AUTO_FREE struct json_object **replies =
		allocate((count + 1) * sizeof(struct json_object *));
	struct merger *merger = merger_create(command->verb->method);
	if (merger && !(command->given & OPTION_ALL))
		merger_trim_request(merger, command->request);
	struct crew *crew = errand_hire_crew(command);
	FOR_EACH_JSON (target, targets)
		errand_ask(crew, ERRAND_CALL, command, target, &replies[target_index]);
	for (struct crew_result result; crew_wait(crew, &result);) {
		struct json_object **slot = result.tag;
		struct json_object *target =
			json_object_array_get_idx(targets, (size_t)(slot - replies));
		AUTO_JSON struct json_object *reply = errand_finish(&result, NULL);
		blaming += reply_failed_with(reply, LATT_ERROR_INVALID);
		if (merger && !service_failed(reply))
			merger_add_target(merger, json_member_int(target, "pid"),
					  json_member(target, "origin"), reply);
		else
			*slot = json_object_get(reply);
	}
	crew_destroy(crew);
	AUTO_JSON struct json_object *all = gather_create();
	FOR_EACH_JSON (target, targets)
		if (replies[target_index])
			gather_add(all, target, replies[target_index]);
	struct json_object *whole = count && blaming == count ? json_object_get(*replies)
							      : finish(command, merger, all);
	FOR_EACH (reply, replies, count)
		json_object_put(*reply);
	merger_destroy(merger);
	return whole;
}

bool gather_has_results(struct json_object *all)
{
	FOR_EACH_JSON (group, json_member(all, "groups"))
		if (*(json_member_text(group, "ranks") ?: json_member_text(group, "pids") ?: ""))
			return true;
	return json_count(json_member(all, "targets"));
}

enum exit_status gather_status(struct json_object *all)
{
	if (!json_count(json_member(all, "failed")))
		return EXIT_DONE;
	return gather_has_results(all) ? EXIT_SOME_FAILED : EXIT_FAILED;
}

void gather_tell_failure(struct json_object *failure, bool with_host)
{
	AUTO_FREE char *who = targets_describe(failure, with_host);
	bool is_known =
		json_member(failure, "pid") || json_member(json_member(failure, "origin"), "host");
	progress_clear();
	message("%s%s%s", is_known ? who : "", is_known ? ": " : "",
		json_member_text(failure, "reason") ?: "it failed");
}

static bool has_several_hosts(struct json_object *all)
{
	const char *lists[] = { "targets", "failed" }, *first = NULL;
	FOR_EACH_JSON (group, json_member(all, "groups"))
		if (json_count(json_member(group, "hosts")) > 1)
			return true;
	FOR_EACH (list, lists, ARRAY_SIZE(lists)) {
		FOR_EACH_JSON (entry, json_member(all, *list)) {
			const char *host =
				json_member_text(json_member(entry, "origin"), "host") ?: "";
			first = first ?: host;
			if (strcmp(first, host) != 0)
				return true;
		}
	}
	return false;
}

static void view_each(FILE *stream, struct json_object *all, const struct command *command,
		      bool with_host)
{
	FOR_EACH_JSON (target, json_member(all, "targets")) {
		AUTO_FREE char *who = targets_describe(target, with_host);
		fputs(target_index ? "\n== " : "== ", stream);
		print_escaped(stream, who);
		fputs(" ==\n", stream);
		command->verb->print_text(stream, json_member(target, "result"), command);
	}
	if (command->is_front && command->given & OPTION_KEEP)
		view_hint_for_all(stream, command);
}

enum exit_status gather_present(const struct command *command, struct json_object *all,
				struct output *output)
{
	if (service_failed(all))
		return message_failure(all);
	bool with_host = has_several_hosts(all);
	if (gather_has_results(all) || (command->json && !output->path)) {
		if (output_begin(output))
			return EXIT_FAILED;
		if (command->json)
			json_print(all, output->stream);
		else if (command->verb->print_many)
			command->verb->print_many(output->stream, all, command);
		else
			view_each(output->stream, all, command, with_host);
		if (fflush(output->stream) != 0 || ferror(output->stream))
			return output_failure(output, errno);
	}
	FOR_EACH_JSON (failure, command->is_on_node ? NULL : json_member(all, "failed"))
		gather_tell_failure(failure, with_host);
	return gather_status(all);
}
