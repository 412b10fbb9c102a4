// The checks that attach and load make, up to the search for a safe point.
#include <stdio.h>
#include <string.h>

#include "libattach/attachment/attach.h"
#include "libattach/delivery/deliver.h"
#include "libattach/doctor/examination.h"
#include "libattach/inject/entry_points.h"
#include "libattach/inject/inject.h"
#include "libattach/process/rights.h"
#include "libattach/process/tasks.h"
#include "proto/macros.h"

#define SAMPLE_TOOL "events"

static const struct effect no_entry = { VERBS_THAT_ENTER };

// With a thread of ours there, none is borrowed. 0 if there is none.
static pid_t our_thread(const struct examination *examination)
{
	pid_t inner = examination->visit.presence.control_tid;
	return inner ? task_outer_tid(examination->process, inner) : 0;
}

static void check_libc(struct examination *examination)
{
	struct visit *visit = &examination->visit;
	struct latt_error *error =
		visit_init(visit, examination->process, &examination->opts, VISIT_TO_EXAMINE);
	examination->has_glibc = !error;
	if (examination_fail(examination, "libc", error,
			     (struct effect){ VERBS_THAT_ENTER, VERB_INSPECT }) ||
	    examination_fail(examination, "libc",
			     inject_check(&visit->loader, &(struct entry_points){ 0 }), no_entry))
		return;
	const struct latt_inspect_opts opts = { sizeof(opts), LATT_INSPECT_TOOLS };
	struct latt_snapshot *snapshot = NULL;
	if (!examination_fail(examination, "libc",
			      latt_inspect(examination->process, &opts, &snapshot),
			      (struct effect){ ALL_VERBS }))
		examination_pass(examination, "libc", "%s",
				 snapshot->libc ? snapshot->libc : "glibc");
	latt_snapshot_destroy(snapshot);
}

static struct latt_error *do_nothing(struct tracee *tracee, void *context)
{
	return NULL;
}

// Seizing a thread does not stop it, and neither does letting go.
static void check_ptrace(struct examination *examination)
{
	struct latt_process *process = examination->process;
	struct latt_error *error = rights_check_untraced(process, process->live_tid);
	if (!error)
		error = tracee_run(process, process->live_tid, do_nothing, NULL, &(int64_t){ 0 });
	struct effect effect = { our_thread(examination) ? 0 : VERBS_THAT_ENTER, VERB_STACKS };
	examination->is_traced = examination_fail(examination, "ptrace", error, effect);
	if (!examination->is_traced)
		examination_pass(examination, "ptrace", "allowed, and no debugger is attached");
}

static void check_tools(struct examination *examination)
{
	const struct visit *visit = &examination->visit;
	struct tool_spec tool;
	struct plan agent = { 0 };
	struct latt_error *error = tool_spec_init(&tool, SAMPLE_TOOL);
	if (!error)
		error = attach_plan(visit, &tool, 1, &agent);
	struct effect effect = { VERBS_WITH_TOOLS, error ? 0 : VERB_LOAD };
	if (!error && agent.count)
		error = deliver_foretell(visit, &agent);
	if (!error)
		error = deliver_foretell(visit, &tool.plan);
	tool_spec_deinit(&tool);
	plan_deinit(&agent);
	if (examination_fail(examination, "tools", error, effect))
		return;
	char running[512] = "";
	FOR_EACH (each, visit->presence.tools, MAX_TOOLS)
		if (each->instance)
			snprintf(running + strlen(running), sizeof(running) - strlen(running),
				 " %.*s", TOOL_NAME_SIZE, each->name);
	if (visit->presence.agent)
		examination_pass(examination, "tools", "our agent is in, and runs%s",
				 *running ? running : " no tool");
	else
		examination_pass(examination, "tools",
				 "our agent and bundled tools are installed, and suit that libc");
}

static struct latt_error *judge_filters(struct examination *examination, bool for_tools)
{
	struct seccomp_check check;
	seccomp_check_init(&check, &examination->visit.loader, for_tools, false,
			   &examination->visit.hold_ns);
	pid_t ours = our_thread(examination);
	struct latt_error *error = for_tools ? seccomp_check_hooks(&check) : NULL;
	if (!error)
		error = ours ? seccomp_check_our_thread(&check, ours)
			     : seccomp_check_any_thread(&check);
	seccomp_check_deinit(&check);
	return error;
}

// Tools need all that loading does, and more.
static void check_seccomp(struct examination *examination)
{
	struct latt_error *for_tools = judge_filters(examination, true);
	struct latt_error *for_load = for_tools ? judge_filters(examination, false) : NULL;
	const struct latt_process *process = examination->process;
	if (for_load) {
		latt_error_destroy(for_tools);
		examination_fail(examination, "seccomp", for_load, no_entry);
	} else if (!examination_fail(examination, "seccomp", for_tools,
				     (struct effect){ VERBS_WITH_TOOLS })) {
		examination_pass(examination, "seccomp", "%s",
				 task_status_number(process, process->live_tid, "Seccomp", 0)
					 ? "the filter allows what we need"
					 : "no filter is in the way");
	}
}

void examine_entering(struct examination *examination)
{
	bool can_run = !examination_fail(examination, "state",
					 rights_check_runnable(examination->process), no_entry);
	if (can_run && !examination->typical)
		examination_pass(examination, "state", "neither stopped nor frozen");
	check_libc(examination);
	check_ptrace(examination);
	if (!examination->has_glibc)
		return;
	check_tools(examination);
	// Reading a filter takes a stop, and it would only fail for the reason that is given
	// already.
	if (can_run && (!examination->is_traced || our_thread(examination)))
		check_seccomp(examination);
}
