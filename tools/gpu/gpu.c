// The `gpu` tool: it passes on a process's GPU objects, API calls, kernels, copies and ranges.
//
//   wait             start even if the process has no GPU runtime yet
//   calls=hip+roctx  just these runtimes' calls; or `none`
//   entries          also each call's entry, which shows one that never returns
//   stacks           the CPU stack of each call that launches work
//   old_queues       also time the kernels of queues that are there already
//   serialise        run one kernel at a time
#include <errno.h>
#include <lateattach/tool.h>
#include <string.h>

#include "tools/words.h"

const struct latt_tool_info latt_tool_info = {
	.size = sizeof(latt_tool_info),
	.flags = LATT_TOOL_MULTIPLE,
};

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *unused)
{
	latt_forward(tool, event);
}

static void pass_on_call(struct latt_tool *tool, const struct latt_event *event, void *list)
{
	if (words_have(list, event->gpu_call.runtime))
		latt_forward(tool, event);
}

static void pass_on_runtime(struct latt_tool *tool, const struct latt_event *event, void *unused)
{
	const char *name;
	for (size_t i = 0; (name = latt_gpu_runtime(tool, i)); i++)
		if (strcmp(name, event->runtime.name) == 0)
			latt_forward(tool, event);
}

static bool names_runtimes(struct latt_tool *tool, const char *list)
{
	char known[WORDS_SIZE] = "";
	const char *name;
	for (size_t i = 0; (name = latt_gpu_runtime(tool, i)); i++)
		words_add(known, name);
	const char *unknown = words_find_unknown(list, known);
	if (unknown)
		latt_log(tool, "calls=%s: give none, or some of %s", list, known);
	return !unknown;
}

static int subscribe_to_calls(struct latt_tool *tool)
{
	const char *list = latt_option(tool, "calls");
	bool entries = latt_option(tool, "entries");
	if (list && strcmp(list, "none") == 0)
		return 0;
	if (list && !names_runtimes(tool, list))
		return -EINVAL;
	latt_callback *callback = list ? pass_on_call : pass_on;
	int result = latt_subscribe(tool, LATT_EVENT_GPU_CALL, callback, (void *)list);
	if (!result && entries)
		result = latt_subscribe(tool, LATT_EVENT_GPU_CALL_ENTER, callback, (void *)list);
	return result;
}

static int subscribe(struct latt_tool *tool)
{
	int result = subscribe_to_calls(tool);
	const char *group;
	for (int kind = 1; !result && (group = latt_event_group(tool, kind)); kind++)
		if (strcmp(group, "gpu") == 0 && kind != LATT_EVENT_GPU_CALL &&
		    kind != LATT_EVENT_GPU_CALL_ENTER && kind != LATT_EVENT_GPU_RETIRE)
			result = latt_subscribe(tool, kind, pass_on, NULL);
	for (int kind = LATT_EVENT_RUNTIME_INIT; kind <= LATT_EVENT_RUNTIME_FINI && !result; kind++)
		result = latt_subscribe(tool, kind, pass_on_runtime, NULL);
	return result;
}

// A stack's addresses mean nothing in a file without these.
static int subscribe_to_libraries(struct latt_tool *tool)
{
	int result = 0;
	for (int kind = LATT_EVENT_NAMESPACE_CREATE; kind <= LATT_EVENT_LIBRARY_UNLOAD && !result;
	     kind++)
		result = latt_subscribe(tool, kind, pass_on, NULL);
	return result;
}

int latt_tool_init(struct latt_tool *tool)
{
	bool wait = latt_option(tool, "wait");
	unsigned flags = (latt_option(tool, "stacks") ? LATT_GPU_STACKS : 0) |
			 (latt_option(tool, "old_queues") ? LATT_GPU_OLD_QUEUES : 0) |
			 (latt_option(tool, "serialise") ? LATT_GPU_SERIALISE : 0);
	int result = subscribe(tool);
	if (!result && flags & LATT_GPU_STACKS)
		result = subscribe_to_libraries(tool);
	if (result)
		return result;
	result = latt_gpu_follow(tool, flags);
	if (result == -ENODEV && !wait)
		latt_log(tool,
			 "the process has loaded no GPU runtime; to wait for one, give --wait");
	else if (result == -EBUSY)
		latt_log(tool, "the process's loader stayed busy; try again");
	return result == -ENODEV && wait ? 0 : result;
}
