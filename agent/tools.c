#include "agent/tools.h"

#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/dispatch.h"
#include "agent/hooks.h"
#include "agent/tool_api.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define KNOWN_FLAGS (LATT_TOOL_MULTIPLE | LATT_TOOL_SEES_OURS)
#define EXIT_PATIENCE_NS NS_PER_S
#define MAX_REMEMBERED_LIBRARIES 1024

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc's own name
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

static struct latt_tool handles[MAX_TOOLS];

static size_t place_of(const struct tool *tool)
{
	return (size_t)(tool - agent->tools);
}

static struct published_tool *published(const struct tool *tool)
{
	return &agent->published.tools[place_of(tool)];
}

struct latt_tool *tool_handle(const struct tool *tool)
{
	return &handles[place_of(tool)];
}

struct tool *tool_of_handle(const struct latt_tool *handle)
{
	return &agent->tools[handle - handles];
}

const char *tool_name(const struct tool *tool)
{
	return published(tool)->name;
}

uint64_t tools_select(const struct attachment *attachment, const char *name)
{
	uint64_t places = 0;
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool->state != TOOL_FREE && (!attachment || tool->attachment == attachment) &&
		    (!name || strcmp(tool_name(tool), name) == 0))
			places |= 1ULL << place_of(tool);
	return places;
}

uint64_t tools_in_state(enum tool_state state)
{
	uint64_t places = 0;
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool->state == state)
			places |= 1ULL << place_of(tool);
	return places;
}

void tools_stop(uint64_t places)
{
	if (!places)
		return;
	hooks_sweep();
	agent_lock();
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (places >> place_of(tool) & 1 &&
		    (tool->state == TOOL_ADDED || tool->state == TOOL_RUNNING))
			tool->state = TOOL_STOPPING;
	agent_wake_control_thread();
	agent_unlock();
}

static void free_tool(struct tool *tool)
{
	agent_lock();
	dispatch_discard(tool);
	published(tool)->instance = 0;
	tool->state = TOOL_FREE;
	agent_unlock();
}

void tools_reap(void)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (tool->state != TOOL_STOPPING)
			continue;
		agent_lock();
		bool drained = tool->state == TOOL_STOPPING && dispatch_is_drained(tool);
		if (drained)
			tool->state = TOOL_FINISHING;
		agent_unlock();
		if (!drained)
			continue;
		if (tool->fini)
			tool->fini(tool_handle(tool));
		free_tool(tool);
	}
}

static void finish_at_exit(void *unused)
{
	if (!agent->running || atomic_exchange(&agent->exiting, true))
		return;
	tools_stop(tools_select(NULL, NULL));
	int64_t deadline_ns = sys_now_ns() + EXIT_PATIENCE_NS;
	for (tools_reap(); tools_select(NULL, NULL) && sys_now_ns() < deadline_ns; tools_reap())
		sys_sleep_ns(100 * NS_PER_US);
}

// Exit handlers run newest first. One for each tool's library, made after that has loaded, puts
// latt_tool_fini() ahead of the library's own static destructors. They cannot be taken back.
static void finish_before_destructors_of(uint64_t library)
{
	static uint64_t covered[MAX_REMEMBERED_LIBRARIES];
	FOR_EACH (each, covered, MAX_REMEMBERED_LIBRARIES) {
		if (*each == library)
			return;
		if (!*each) {
			*each = library;
			break;
		}
	}
	__cxa_atexit(finish_at_exit, NULL, NULL);
}

static bool read_flags(const struct link_entry *library, uint64_t *ret)
{
	const struct latt_tool_info *info =
		(const void *)link_entry_symbol(&own_memory, library, "latt_tool_info");
	*ret = info && info->size >= sizeof(*info) ? info->flags : 0;
	for (size_t at = sizeof(*info); info && at < info->size; at++)
		if (((const char *)info)[at])
			return false;
	return !(*ret & ~(uint64_t)KNOWN_FLAGS);
}

// Returns why the tool cannot be added, or NULL.
static const char *find_place(const struct tool *wanted, const char *name, struct tool **ret)
{
	*ret = NULL;
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (tool->state == TOOL_FREE)
			*ret = *ret ? *ret : tool;
		else if ((tool->library == wanted->library &&
			  !(wanted->flags & LATT_TOOL_MULTIPLE)) ||
			 (tool->attachment == wanted->attachment &&
			  strcmp(tool_name(tool), name) == 0))
			return "it is running there already; detach it first";
	}
	return *ret ? NULL : "32 tools are running there, which is the limit; detach one first";
}

static void run_init(struct tool *tool, int (*init)(struct latt_tool *))
{
	struct courier *courier = &agent->courier;
	char message[TOOL_MESSAGE_SIZE] = "";
	agent->init_message = message;
	int result = init(tool_handle(tool));
	agent->init_message = NULL;
	const char *unknown = options_first_unasked(&tool->options);
	if (result) {
		courier_fail(courier, ECANCELED, "its latt_tool_init failed",
			     *message ? message : NULL);
		free_tool(tool);
	} else if (unknown) {
		courier_fail(courier, EINVAL, "it has no such option", unknown);
	}
}

void tools_add(struct attachment *attachment)
{
	static uint32_t last_instance;
	struct courier *courier = &agent->courier;
	const char *name = courier->request.text, *options = name + strlen(name) + 1;
	struct link_entry library;
	link_entry_read(&own_memory, &agent->setup.layout, courier->request.args[0], &library);
	uint64_t init = link_entry_symbol(&own_memory, &library, TOOL_ENTRY_SYMBOL);

	struct tool wanted = { .attachment = attachment, .library = library.address }, *tool = NULL;
	wanted.fini = (void *)link_entry_symbol(&own_memory, &library, "latt_tool_fini");
	const char *refusal;
	if (!init || strlen(name) >= TOOL_NAME_SIZE)
		refusal = "it is not a tool";
	else if (!read_flags(&library, &wanted.flags))
		refusal = "it was built for a newer lateattach than the one in the process";
	else
		refusal = find_place(&wanted, name, &tool);
	if (!refusal) {
		*tool = wanted;
		if (!options_parse(&tool->options, options))
			refusal = "it was given more than 32 options, or 1,023 bytes of them";
	}
	if (refusal) {
		courier_fail(courier, EINVAL, refusal, NULL);
		return;
	}
	*tool_handle(tool) = (struct latt_tool){ .api = &tool_api };
	*published(tool) = (struct published_tool){ .kept = attachment->kept };
	memcpy(published(tool)->name, name, strlen(name) + 1);
	published(tool)->instance = ++last_instance;
	tool->state = TOOL_ADDED;
	finish_before_destructors_of(library.address);
	run_init(tool, (void *)init);
}

void tools_start(struct attachment *attachment)
{
	hooks_sweep();
	agent_lock();
	uint64_t places = tools_in_state(TOOL_ADDED);
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (places >> place_of(tool) & 1) {
			tool->state = TOOL_RUNNING;
			dispatch_queue_replay(tool, UINT64_MAX);
		}
	}
	struct latt_event end = dispatch_replay_end();
	agent_unlock();
	// No tool gets a live event before all have had their replay, so one mark divides the
	// stream.
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (places >> place_of(tool) & 1)
			dispatch_run_replay(tool);
	if (places)
		attachment_write(attachment, &end);
}
