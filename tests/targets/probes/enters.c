// A tool that hooks the entries which its options name, and counts or logs the calls.
#include <lateattach/tool.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_long entered, left;
static bool logs;

static void enter(struct latt_tool *tool, struct latt_call *call, void *context)
{
	entered++;
	if (logs && strcmp(call->function, "inner") == 0)
		latt_log(tool, "> inner %lu %lu", call->arguments[0], call->arguments[1]);
	else if (logs)
		latt_log(tool, "> %s", call->function);
}

static void leave(struct latt_tool *tool, struct latt_call *call, void *context)
{
	left++;
	if (logs)
		latt_log(tool, "< %s %d", call->function, call->returned ? (int)call->result : -1);
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *functions = latt_option(tool, "functions"), *in = latt_option(tool, "in");
	const char *flips = latt_option(tool, "flips");
	logs = latt_option(tool, "log");
	entered = left = 0;
	for (long count = flips ? strtol(flips, NULL, 10) : 0; count; count--)
		if (latt_hook(tool, functions, in, enter, leave, NULL, LATT_HOOK_ENTRIES) ||
		    latt_unwrap(tool, functions))
			return -1;
	return latt_hook(tool, functions, in, enter, leave, NULL, LATT_HOOK_ENTRIES);
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "%ld in, %ld out", (long)entered, (long)left);
}
