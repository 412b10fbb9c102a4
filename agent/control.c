#include "agent/control.h"

#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/hooks/hooks.h"
#include "agent/isolation/isolation.h"
#include "agent/tools/at_exit.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// A thread can be just past a hook as it is armed, and then be preempted. Sweeps follow the cut at
// growing distances, up to a last one, after which an idle agent never wakes.
#define FIRST_SWEEP_NS NS_PER_MS
#define LAST_SWEEP_NS NS_PER_S

// For what we are not woken for: a callback returning, or the loader becoming free.
#define FIRST_RETRY_NS (100 * NS_PER_US)
#define LAST_RETRY_NS (100 * NS_PER_MS)

struct control {
	struct attachment *opened; // By the visit in progress.
	int64_t cut_ns;
	int64_t sweep_after_ns; // 0 when the sweeps are over.
	int64_t retry_ns;	// 0 when nothing is pending.
};

static void end_visit(struct control *control)
{
	tools_stop(tools_in_state(TOOL_ADDED));
	control->opened = NULL;
	courier_end_visit(&agent->courier);
}

static void open_attachment(struct control *control)
{
	const struct mailbox_request *request = &agent->courier.request;
	if (!agent->armed)
		memcpy(&agent->setup, request->text, sizeof(agent->setup));
	if (agent->exiting || !agent_stop_counting_as_thread()) {
		courier_fail(&agent->courier, ESRCH, "it is exiting", NULL);
		return;
	}
	if (!agent->armed) {
		if (!hooks_arm())
			return;
		control->cut_ns = sys_now_ns();
		control->sweep_after_ns = FIRST_SWEEP_NS;
	}
	control->opened = attachment_open(request->flags);
}

static void start_tools(struct control *control)
{
	struct attachment *attachment = control->opened;
	if (!tools_init())
		return;
	tools_start(attachment);
	end_visit(control);
}

static void serve(struct control *control)
{
	struct courier *courier = &agent->courier;
	const struct mailbox_request *request = &courier->request;
	uint64_t *values = courier->mailbox->reply.values;
	if (request->op == OP_HELLO)
		end_visit(control);
	if (courier_handle(courier)) {
		if (request->op == OP_LOAD)
			isolation_after_load();
		return;
	}
	if (request->op == OP_OPEN) {
		open_attachment(control);
	} else if (request->op == OP_ADD_TOOL && control->opened) {
		tools_add(control->opened);
	} else if (request->op == OP_START && control->opened) {
		start_tools(control);
	} else if (request->op == OP_REMOVE) {
		values[0] = tools_select(NULL, *request->text ? request->text : NULL);
		for (size_t i = 0; i < MAX_TOOLS; i++)
			if (request->flags & REMOVE_KEPT && !agent->published.tools[i].kept)
				values[0] &= ~(1ULL << i);
		tools_stop(values[0]);
	} else if (request->op == OP_ISOLATE) {
		isolation_prepare();
	} else if (request->op == OP_THREADS_TRIED) {
		each_thread_take_excuses();
	} else if (request->op == OP_BYE) {
		end_visit(control);
		values[0] = !tools_in_state(TOOL_RUNNING);
	} else {
		courier_fail(courier, ENOSYS, "its agent does not know this request", NULL);
	}
}

static uint64_t abandoned_tools(void)
{
	uint64_t places = tools_due_at_exit();
	FOR_EACH (attachment, agent->attachments, MAX_ATTACHMENTS)
		if (attachment_is_abandoned(attachment))
			places |= tools_select(attachment, NULL);
	return places & (tools_in_state(TOOL_ADDED) | tools_in_state(TOOL_RUNNING));
}

static bool has_work(void)
{
	return agent->has_work || abandoned_tools();
}

static void sweep_if_due(struct control *control)
{
	if (!control->sweep_after_ns || sys_now_ns() < control->cut_ns + control->sweep_after_ns)
		return;
	hooks_sweep();
	control->sweep_after_ns =
		control->sweep_after_ns < LAST_SWEEP_NS ? control->sweep_after_ns * 10 : 0;
}

// During exit() a client's stream stays open, so that it ends with the news of the exit.
static bool awaits_exit(const struct attachment *attachment)
{
	return agent->exiting && attachment->open && !attachment_is_abandoned(attachment);
}

static bool is_unused(void)
{
	FOR_EACH (attachment, agent->attachments, MAX_ATTACHMENTS)
		if (awaits_exit(attachment))
			return false;
	return !tools_select(NULL, NULL) && !courier_in_visit(&agent->courier);
}

static void close_empty_attachments(const struct control *control, enum channel_end end)
{
	FOR_EACH (attachment, agent->attachments, MAX_ATTACHMENTS)
		if (attachment->open && attachment != control->opened &&
		    !tools_select(attachment, NULL) && !awaits_exit(attachment))
			attachment_close(attachment, end);
}

static int64_t next_deadline_ns(struct control *control, bool pending)
{
	if (pending) {
		int64_t doubled_ns = GREATER(control->retry_ns * 2, FIRST_RETRY_NS);
		control->retry_ns = LESSER(doubled_ns, LAST_RETRY_NS);
		return sys_now_ns() + control->retry_ns;
	}
	control->retry_ns = 0;
	return control->sweep_after_ns ? control->cut_ns + control->sweep_after_ns
				       : agent->each_thread.due_ns;
}

void control_run(void)
{
	struct courier *courier = &agent->courier;
	struct control control = { 0 };
	for (;;) {
		agent->has_work = false;
		if (courier_take(courier)) {
			serve(&control);
			courier_answer(courier);
		} else if (courier_lease_is_over(courier)) {
			end_visit(&control);
		}
		tools_stop(abandoned_tools());
		sweep_if_due(&control);
		bool refreshed = runtimes_refresh();
		each_thread_report_missed();
		dispatch_run_queues();
		ticks_run();
		tools_reap();
		refreshed &= !gpu_refresh();

		// The last client hears that it is over only when the hooks are out.
		bool unused = is_unused();
		bool done = unused && hooks_disarm();
		if (done || !unused)
			close_empty_attachments(&control,
						done ? CHANNEL_CLOSED_LAST : CHANNEL_CLOSED);
		if (done)
			return;
		bool pending = unused || !refreshed || tools_in_state(TOOL_STOPPING);
		courier_wait(courier, ticks_limit(next_deadline_ns(&control, pending)), has_work);
	}
}
