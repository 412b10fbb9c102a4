#include "agent/tools/tools.h"

#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/own_symbols.h"
#include "agent/base/thread_state.h"
#include "agent/hooks/hooks.h"
#include "agent/isolation/global_scope.h"
#include "agent/runtimes/ompt/enlist.h"
#include "agent/tools/at_exit.h"
#include "agent/tools/dispatch.h"
#include "agent/tools/tool_api.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define KNOWN_FLAGS                                                                           \
	(LATT_TOOL_MULTIPLE | LATT_TOOL_SEES_OURS | LATT_TOOL_GLOBAL | LATT_TOOL_BINDS_WEAK | \
	 LATT_TOOL_UNBINDS_WEAK)
#define MAX_INFO_SIZE 1024
#define HANDLE_COUNT 1024

// How long a tool whose callback does not return holds up the end of those before it in order.
#define ORDER_PATIENCE_NS (EXIT_DRAIN_PATIENCE_NS / 2)

// Handles are used in turn, so that one which a finished tool has held on to stays dead for long.
// They are not in the agent's state, since a child needs them to learn that its tools are gone.
static struct handle {
	struct latt_tool visible;
	struct tool *tool;
} handles[HANDLE_COUNT];

static struct published_tool *published(const struct tool *tool)
{
	return &agent->published.tools[tool_place(tool)];
}

struct tool *tool_of_handle(const struct latt_tool *handle)
{
	struct tool *tool = ((const struct handle *)handle)->tool;
	return tool && tool->state != TOOL_FREE && tool->handle == handle ? tool : NULL;
}

bool tool_is_live(const struct tool *tool)
{
	return tool && (tool->state == TOOL_ADDED || tool->state == TOOL_RUNNING);
}

struct tool *tool_lock_if_live(const struct latt_tool *handle)
{
	if (!agent_lock_if_armed())
		return NULL;
	struct tool *tool = tool_of_handle(handle);
	if (tool_is_live(tool))
		return tool;
	agent_unlock();
	return NULL;
}

static struct latt_tool *new_handle(struct tool *tool)
{
	static size_t turn;
	struct handle *handle;
	do
		handle = &handles[turn++ % HANDLE_COUNT];
	while (tool_of_handle(&handle->visible));
	*handle = (struct handle){ { .api = &tool_api }, tool };
	return &handle->visible;
}

const char *tool_name(const struct tool *tool)
{
	return published(tool)->name;
}

uint32_t tool_instance(const struct tool *tool)
{
	return published(tool)->instance;
}

uint64_t tools_select(const struct attachment *attachment, const char *name)
{
	uint64_t places = 0;
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool->state != TOOL_FREE && (!attachment || tool->attachment == attachment) &&
		    (!name || strcmp(tool_name(tool), name) == 0))
			places |= 1ULL << tool_place(tool);
	return places;
}

uint64_t tools_in_state(enum tool_state state)
{
	uint64_t places = 0;
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool->state == state)
			places |= 1ULL << tool_place(tool);
	return places;
}

void tools_stop(uint64_t places)
{
	if (!places)
		return;
	hooks_search();
	gpu_drain(places);
	agent_lock();
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (places >> tool_place(tool) & 1 && tool_is_live(tool)) {
			tool->state = TOOL_STOPPING;
			tool->stopped_ns = sys_now_ns();
		}
	}
	agent_wake_control_thread();
	agent_unlock();
}

static void free_tool(struct tool *tool)
{
	agent_lock();
	dispatch_discard(tool);
	requests_discard(tool);
	published(tool)->instance = 0;
	tool->state = TOOL_FREE;
	passing_update(tool);
	gpu_forget_tool(tool);
	agent_unlock();
}

void tools_reap(void)
{
	for (size_t i = agent->order.count; i--;) {
		struct tool *tool = agent->order.tools[i];
		if (tool->state != TOOL_STOPPING)
			continue;
		bool drained = hooks_undo(tool) && !thread_states_use(tool);
		agent_lock();
		drained &= dispatch_is_drained(tool);
		agent_unlock();
		if (!drained && sys_now_ns() - tool->stopped_ns < ORDER_PATIENCE_NS)
			return;
		if (!drained)
			continue;
		tool->state = TOOL_FINISHING;
		global_scope_unbind(tool);
		components_finish(&tool->components, tool->handle);
		if (tool->settled && tool->fini)
			tool->fini(tool->handle);
		free_tool(tool);
	}
}

bool tools_read_info(uint64_t library, struct latt_tool_info *ret)
{
	const uint32_t *interface = own_symbol(library, "latt_tool_interface");
	const struct latt_tool_info *info = own_symbol(library, "latt_tool_info");
	if (interface && *interface > LATT_TOOL_INTERFACE)
		return false;
	if (!info)
		return true;
	for (size_t at = sizeof(*info); at < info->size; at++)
		if (at == MAX_INFO_SIZE || ((const char *)info)[at])
			return false;
	memcpy(ret, info, LESSER(info->size, sizeof(*ret)));
	return !(ret->flags & ~(uint64_t)KNOWN_FLAGS);
}

// Returns why the tool cannot be added, or NULL.
static const char *find_place(const struct tool *wanted, const char *name, struct tool **ret)
{
	*ret = NULL;
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (tool->state == TOOL_FREE)
			*ret = *ret ? *ret : tool;
		else if ((tool->library == wanted->library &&
			  !(wanted->info.flags & LATT_TOOL_MULTIPLE)) ||
			 (tool->attachment == wanted->attachment &&
			  strcmp(tool_name(tool), name) == 0))
			return "it is running there already; detach it first";
	}
	return *ret ? NULL : "32 tools are running there, which is the limit; detach one first";
}

// Returns false if it has failed the request.
static bool run_init(struct tool *tool)
{
	struct courier *courier = &agent->courier;
	char message[TOOL_MESSAGE_SIZE] = "";
	agent->init_message = message;
	tool->settled = true;
	int result = tool->init(tool->handle);
	agent->init_message = NULL;
	const char *unknown = options_first_unasked(&tool->options);
	if (result) {
		courier_fail(courier, ECANCELED, "its latt_tool_init failed",
			     *message ? message : NULL);
		// Its hooks may be running already, so it ends as any other, but with no fini.
		tool->fini = NULL;
		agent_lock();
		dispatch_discard(tool);
		agent_unlock();
		tools_stop(1ULL << tool_place(tool));
	} else if (unknown) {
		courier_fail(courier, EINVAL, "it has no such option", unknown);
	}
	return !result && !unknown;
}

void tools_add(struct attachment *attachment)
{
	static uint32_t last_instance;
	struct courier *courier = &agent->courier;
	const char *name = courier->request.text, *options = name + strlen(name) + 1;
	uint64_t library = courier->request.args[0];

	struct tool wanted = { .attachment = attachment, .library = library }, *tool = NULL;
	wanted.init = own_symbol(library, TOOL_ENTRY_SYMBOL);
	wanted.fini = own_symbol(library, TOOL_EXIT_SYMBOL);
	if (!wanted.init && own_symbol(library, HSA_TOOL_ENTRY_SYMBOL)) {
		wanted.init = tool_tables_start_onload;
		wanted.fini = tool_tables_finish_onload;
	}
	if (!wanted.init && own_symbol(library, OMPT_TOOL_ENTRY_SYMBOL)) {
		wanted.init = ompt_enlist;
		wanted.fini = ompt_discharge;
	}
	const char *refusal;
	if (!wanted.init || strlen(name) >= TOOL_NAME_SIZE)
		refusal = "it is not a tool";
	else if (!tools_read_info(library, &wanted.info))
		refusal =
			"it was built for a newer lateattach than the one in the process; rebuild "
			"it against that one, or restart the process";
	else
		refusal = find_place(&wanted, name, &tool);
	if (!refusal)
		refusal = global_scope_refusal(&wanted, name);
	if (!refusal) {
		*tool = wanted;
		if (!options_parse(&tool->options, options))
			refusal = "it was given more than 32 options, or 1,023 bytes of them";
	}
	if (refusal) {
		courier_fail(courier, EINVAL, refusal, NULL);
		return;
	}
	if (!courier_enter_loader(courier))
		return;
	tools_finish_before_destructors_of(library);
	loader_guard_leave(&courier->guard);
	tool->handle = new_handle(tool);
	*published(tool) = (struct published_tool){ .kept = attachment->kept };
	memcpy(published(tool)->name, name, strlen(name) + 1);
	published(tool)->instance = ++last_instance;
	if (order_admit(tool))
		tool->state = TOOL_ADDED;
	else
		published(tool)->instance = 0;
}

// Returns false, and says in the reply for which, if `step` fails for one of the added tools.
static bool for_each_added(bool (*step)(struct tool *tool))
{
	uint64_t places = tools_in_state(TOOL_ADDED);
	FOR_EACH_TOOL_IN_ORDER (tool) {
		if (!(places >> tool_place(tool) & 1))
			continue;
		uint64_t number = 0;
		FOR_EACH (other, agent->tools, MAX_TOOLS)
			number += places >> tool_place(other) & 1 &&
				  tool_instance(other) <= tool_instance(tool);
		if (!step(tool)) {
			agent->courier.mailbox->reply.values[0] = number;
			return false;
		}
	}
	return true;
}

// The global scope comes last, as there is no way back from it.
bool tools_init(void)
{
	return for_each_added(run_init) && for_each_added(global_scope_join);
}

void tools_start(struct attachment *attachment)
{
	hooks_search();
	agent_lock();
	uint64_t places = tools_in_state(TOOL_ADDED);
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (places >> tool_place(tool) & 1) {
			tool->queueing = true;
			tool->state = TOOL_RUNNING;
			dispatch_queue_replay(tool, UINT64_MAX);
			passing_admit(tool);
			each_thread_begin(tool);
		}
	}
	each_thread_call_roll();
	struct latt_event end = dispatch_replay_end();
	agent_unlock();
	// A reader cannot read until it has its answer, and the replay may not fit in the channel.
	if (!attachment->kept)
		courier_answer(&agent->courier);
	// No tool gets a live event before all have had their replay, so one mark divides the
	// stream.
	FOR_EACH_TOOL_IN_ORDER (tool)
		if (places >> tool_place(tool) & 1)
			dispatch_run_replay(tool);
	if (places)
		attachment_write(attachment, NULL, &end);
	FOR_EACH_TOOL_IN_ORDER (tool)
		if (places >> tool_place(tool) & 1)
			passing_go_live(tool);
}
