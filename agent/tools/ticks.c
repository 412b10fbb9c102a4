#include "agent/tools/ticks.h"

#include "agent/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

int ticks_request(struct latt_tool *handle, int64_t interval_ms, latt_deferred *function,
		  void *context)
{
	struct tool *tool = tool_of_handle(handle);
	if (!tool_is_live(tool))
		return -ESHUTDOWN;
	if (!agent_on_control_thread())
		return -EPERM;
	if (!function) {
		tool->tick = (struct tick){ 0 };
		return 0;
	}
	if (interval_ms <= 0 || interval_ms > INT32_MAX)
		return -EINVAL;
	int64_t interval_ns = interval_ms * NS_PER_MS;
	tool->tick = (struct tick){ function, context, interval_ns, sys_now_ns() + interval_ns };
	return 0;
}

static bool ticks(const struct tool *tool)
{
	return tool->state == TOOL_RUNNING && tool->tick.function;
}

void ticks_run(void)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		if (!ticks(tool) || sys_now_ns() < tool->tick.due_ns)
			continue;
		tool->tick.function(tool->handle, tool->tick.context);
		tool->tick.due_ns = sys_now_ns() + tool->tick.interval_ns;
	}
}

int64_t ticks_limit(int64_t deadline_ns)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (ticks(tool) && (!deadline_ns || tool->tick.due_ns < deadline_ns))
			deadline_ns = tool->tick.due_ns;
	return deadline_ns;
}
