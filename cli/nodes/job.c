#include "cli/nodes/job.h"

#include <string.h>
#include <unistd.h>

#include "cli/call.h"
#include "cli/follow.h"
#include "cli/many/gather.h"
#include "cli/many/many.h"
#include "cli/many/targets.h"
#include "cli/nodes/checkup.h"
#include "cli/nodes/job_stream.h"
#include "cli/nodes/replies.h"
#include "cli/record/record.h"
#include "daemon/service/table.h"

#define MAX_APPROVED 10000 // Their ids must fit in one argument.

// The process that a shell is about.
struct far_process {
	const struct launcher *launcher;
	const char *host;
	int64_t birth;
};

struct harvest {
	struct json_object *all;
	struct json_object *pids;  // From each host that has listed some, to those.
	struct json_object *reply; // To TASK_CALL.
	enum exit_status outcome;
};

static void harvest_deinit(struct harvest *harvest)
{
	json_object_put(harvest->all);
	json_object_put(harvest->pids);
	json_object_put(harvest->reply);
}
#define AUTO_HARVEST __attribute__((cleanup(harvest_deinit)))

static void note_pids(struct harvest *harvest, const char *host, struct json_object *targets)
{
	struct json_object *pids = json_object_new_array();
	FOR_EACH_JSON (target, targets)
		json_object_array_add(pids, json_int(json_member_int(target, "pid")));
	json_object_object_add(harvest->pids, host, pids);
}

static struct harvest ask_nodes(const struct command *command, const struct launcher *launcher,
				enum order_task task, struct json_object *detail)
{
	struct harvest harvest = { .pids = json_object_new_object() };
	struct replies replies;
	replies_init(&replies, task == TASK_RUN ? command->verb->method : NULL);
	struct front *front = front_open(command, launcher, task, detail);
	struct node *node;
	for (struct json_object *result; (result = front_wait(front, &node));) {
		const char *fault = replies_add(&replies, result);
		if (fault)
			front_reject(front, node, fault);
		else if (json_count(json_member(result, "targets")))
			note_pids(&harvest, node->host, json_member(result, "targets"));
		harvest.reply = harvest.reply ?: json_object_get(json_member(result, "reply"));
		json_object_put(result);
	}
	AUTO_JSON struct json_object *failures = json_object_get(front_failures(front));
	harvest.outcome = front_close(front);
	harvest.all =
		replies_finish(&replies, failures, replies.merger && gather_is_narrowed(command));
	return harvest;
}

// Returns whether there is anything to show; else `outcome` says why not, and that is reported.
static bool has_yield(const struct command *command, struct harvest *harvest)
{
	if (harvest->outcome == EXIT_USAGE)
		return false;
	if (gather_has_results(harvest->all) || gather_status(harvest->all))
		return true;
	harvest->outcome = targets_none(command);
	return false;
}

// It reports it if there are none, and the nodes that fail.
static enum exit_status list(const struct command *command, const struct launcher *launcher,
			     struct harvest *ret)
{
	*ret = ask_nodes(command, launcher, TASK_LIST, NULL);
	if (!has_yield(command, ret))
		return ret->outcome;
	FOR_EACH_JSON (failure, json_member(ret->all, "failed"))
		gather_tell_failure(failure, true);
	return gather_has_results(ret->all) ? EXIT_DONE : EXIT_FAILED;
}

struct json_object *far_call(const struct command *command)
{
	const struct far_process *far = command->far;
	AUTO_JSON struct json_object *detail = json_object_new_object();
	json_add(detail, "host", json_text(far->host));
	json_add(detail, "verb", json_text(command->verb->name));
	json_object_object_add(json_add(detail, "request", json_object_get(command->request)),
			       "birth", json_int(far->birth));
	AUTO_HARVEST struct harvest harvest = ask_nodes(command, far->launcher, TASK_CALL, detail);
	if (harvest.reply &&
	    (!service_failed(harvest.reply) || json_member_text(harvest.reply, "message")))
		return json_object_get(harvest.reply);
	FOR_EACH_JSON (failure, json_member(harvest.all, "failed"))
		gather_tell_failure(failure, true);
	return reply_failure(LATT_ERROR_SYSTEM, "node %s gave no reply; try again", far->host);
}

// The shell stays here, and each of its questions is a launch.
static enum exit_status converse(const struct command *command, const struct launcher *launcher,
				 struct output *output)
{
	AUTO_HARVEST struct harvest listed = { 0 };
	enum exit_status status = list(command, launcher, &listed) ?: output_begin(output);
	if (status)
		return status;
	struct json_object *targets = json_member(listed.all, "targets");
	struct json_object *first = json_object_array_get_idx(targets, 0);
	struct launcher narrowed = *launcher;
	struct far_process far = { &narrowed, .birth = json_member_int(json_member(first, "result"),
								       "birth") };
	struct json_object_iterator host = json_object_iter_begin(listed.pids);
	far.host = json_object_iter_peek_name(&host);
	AUTO_JSON struct json_object *hosts = json_object_new_array();
	FOR_EACH_JSON (node, launcher->hosts)
		if (strcmp(json_object_get_string(node), far.host) == 0)
			json_object_array_add(hosts, json_object_get(node));
	narrowed.hosts = json_count(hosts) ? hosts : launcher->hosts;
	struct command here = *command;
	here.far = &far;
	return many_converse_with(&here, targets, output->stream);
}

static enum exit_status stream_all(const struct command *command, struct front *front,
				   struct output *output)
{
	struct stream *stream;
	enum exit_status outcome = EXIT_DONE;
	enum exit_status status = job_stream_begin(command, front, &outcome, &stream);
	if (status)
		return status;
	struct command untimed = *command; // Each node keeps the time.
	untimed.duration_ms = 0;
	if (command->verb->options & OPTION_PROFILES)
		return record_stream(&untimed, stream, output) ?: outcome;
	if (!command->duration_ms && isatty(STDERR_FILENO))
		message("Ctrl-C ends it");
	return follow(stream, &untimed, output) ?: outcome;
}

static enum exit_status carry_out(const struct command *command, const struct launcher *launcher,
				  struct json_object *approved, struct output *output)
{
	if (command->duration_ms ||
	    method_streams_to_caller(method_find(command->verb->method), command->request))
		return stream_all(command, front_open(command, launcher, TASK_RUN, approved),
				  output);
	AUTO_HARVEST struct harvest harvest = ask_nodes(command, launcher, TASK_RUN, approved);
	if (!has_yield(command, &harvest))
		return harvest.outcome;
	struct verb verb = *command->verb;
	struct command shown = *command;
	shown.verb = &verb;
	shown.is_front = true;
	if (checkup_is_for(command))
		verb.print_many = checkup_view;
	return gather_present(&shown, harvest.all, output) ?: harvest.outcome;
}

enum exit_status job_run(const struct command *command, const struct launcher *launcher,
			 struct output *output)
{
	if (command->verb->converse)
		return converse(command, launcher, output);
	if (!targets_need_consent(command))
		return carry_out(command, launcher, NULL, output);
	// Only those that were shown are taken, whatever has that name by the time of the answer.
	AUTO_HARVEST struct harvest listed = { 0 };
	enum exit_status status = list(command, launcher, &listed);
	struct json_object *targets = json_member(listed.all, "targets");
	if (json_count(targets) > MAX_APPROVED)
		return FAIL(EXIT_FAILED, "that is more than %d processes to ask about; add --yes",
			    MAX_APPROVED);
	return status ?: targets_confirm(command, targets)
		      ?: carry_out(command, launcher, listed.pids, output)
		      ?: gather_status(listed.all);
}
