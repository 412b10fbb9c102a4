#include "cli/many/targets.h"

#include <string.h>

#include "cli/many/gather.h"
#include "cli/views/views.h"
#include "daemon/service/table.h"
#include "libattach/base/proc_entry.h"
#include "libattach/base/scope.h"
#include "proto/ranges.h"

#define MAX_TREE_DEPTH 4096 // Ids get reused while we read, and a walk upward must still end.

static bool is_in_reach(pid_t pid, pid_t *parent_ret)
{
	struct proc_entry entry;
	if (!proc_entry_init(&entry, pid))
		return false;
	bool in_reach = entry.executable;
	*parent_ret = entry.parent;
	proc_entry_deinit(&entry);
	return in_reach;
}

// A watch goes down through any process that it can reach, also one that was not chosen.
static bool is_watched(pid_t pid, struct ranges *chosen)
{
	pid_t parent;
	for (int depth = 0; depth < MAX_TREE_DEPTH && is_in_reach(pid, &parent); depth++) {
		if (ranges_contain(chosen, pid))
			return true;
		pid = parent;
	}
	return false;
}

// A watch follows a tree by itself, from each root. What is out of reach is one too, and so is
// refused aloud, unless only --tree has taken it.
static struct json_object *roots_of(struct json_object *targets)
{
	AUTO_RANGES struct ranges chosen = { 0 };
	FOR_EACH_JSON (target, targets) {
		uint32_t pid = (uint32_t)json_member_int(target, "pid");
		ranges_add(&chosen, pid, pid);
	}
	if (chosen.failed)
		message_out_of_memory();
	struct json_object *roots = json_object_new_array();
	FOR_EACH_JSON (target, targets) {
		pid_t parent;
		if (is_in_reach((pid_t)json_member_int(target, "pid"), &parent)
			    ? !is_watched(parent, &chosen)
			    : !json_member_int(json_member(target, "result"), "descendant"))
			json_object_array_add(roots, json_object_get(target));
	}
	return roots;
}

static struct json_object *copy_of(struct json_object *object)
{
	struct json_object *copy = NULL;
	if (json_object_deep_copy(object, &copy, NULL) < 0)
		message_out_of_memory();
	return copy;
}

// A daemon sees the processes that we see, so it need not be asked.
enum exit_status targets_find(const struct command *command, struct json_object **ret)
{
	AUTO_JSON struct json_object *request = copy_of(command->selection);
	json_add(request, "brief", json_object_new_boolean(true));
	json_add(request, "timeout_ms", json_int(command_timeout_ms(command)));
	AUTO_JSON struct json_object *reply = service_call("Ps", request, NULL);
	if (service_failed(reply))
		return message_failure(reply);
	struct json_object *targets = json_member(reply, "targets");
	*ret = json_member(command->request, "tree") ? roots_of(targets) : json_object_get(targets);
	return EXIT_DONE;
}

enum exit_status targets_none(const struct command *command)
{
	if (command->is_on_node) {
		AUTO_JSON struct json_object *nothing = gather_create();
		command_tell_front(nothing);
		return EXIT_FAILED;
	}
	AUTO_FREE char *words = NULL;
	size_t size;
	FILE *stream = open_memstream(&words, &size);
	if (!stream)
		message_out_of_memory();
	FOR_EACH_JSON (pid, json_member(command->selection, "pids"))
		fprintf(stream, " %s", json_object_get_string(pid));
	json_object_object_foreach (command->selection, key, value)
		if (json_is_text(value))
			fprintf(stream, " --%s %s", key, json_object_get_string(value));
	if (fclose(stream) != 0)
		message_out_of_memory();
	return FAIL(EXIT_FAILED,
		    "there is no process for%s; lateattach ps lists those that you can choose",
		    words);
}

static bool loads_code(const struct command *command)
{
	const char *name = command->verb->method;
	AUTO_JSON struct json_object *code =
		name ? method_code(method_find(name), command->request) : NULL;
	return code;
}

bool targets_need_consent(const struct command *command)
{
	return json_member(command->selection, "name") && !(command->given & OPTION_YES) &&
	       loads_code(command);
}

enum exit_status targets_confirm(const struct command *command, struct json_object *targets)
{
	if (!targets_need_consent(command))
		return EXIT_DONE;
	message("this loads code into %ld %s:",
		COUNTED(json_count(targets), "process", "processes"));
	view_processes(stderr, targets);
	if (!isatty(STDIN_FILENO))
		return FAIL(EXIT_FAILED, "there is no terminal to ask on, so nothing was loaded; "
					 "add --yes to go on");
	fputs("Go on? [y/N] ", stderr);
	char answer[16] = "";
	if (!fgets(answer, sizeof(answer), stdin))
		fputc('\n', stderr);
	answer[strcspn(answer, "\n")] = '\0';
	if (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0)
		return EXIT_DONE;
	return FAIL(EXIT_FAILED, "nothing was loaded; give a longer name, or the ids");
}

enum exit_status targets_select(const struct command *command, struct json_object **ret)
{
	AUTO_JSON struct json_object *targets = NULL;
	enum exit_status status = targets_find(command, &targets);
	if (!status)
		status = json_count(targets) ? targets_confirm(command, targets)
					     : targets_none(command);
	if (!status)
		*ret = json_object_get(targets);
	return status;
}

// Threads cannot share JSON, whose counts of references have no lock.
struct command targets_command_for(const struct command *command, struct json_object *target)
{
	struct command one = *command;
	one.many = false;
	one.selection = NULL;
	one.request = copy_of(command->request);
	one.own = copy_of(command->own);
	json_object_object_add(one.request, "pid", json_int(json_member_int(target, "pid")));
	json_add(one.own, "origin", copy_of(json_member(target, "origin")));
	struct json_object *birth = json_member(json_member(target, "result"), "birth");
	if (birth)
		json_add(one.request, "birth", json_int(json_object_get_int64(birth)));
	return one;
}

char *targets_describe(struct json_object *target, bool with_host)
{
	struct json_object *origin = json_member(target, "origin");
	const char *host = json_member_text(origin, "host") ?: "?";
	char rank[32] = "";
	if (json_member(origin, "rank"))
		snprintf(rank, sizeof(rank), " (rank %ld)", json_member_int(origin, "rank"));
	if (!json_member(target, "pid"))
		return text_format("node %s", host);
	return text_format("process %ld%s%s%s", json_member_int(target, "pid"), rank,
			   with_host ? " on " : "", with_host ? host : "");
}
