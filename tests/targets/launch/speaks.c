// A tool that says on the program's own output when it starts and finishes; and, if asked, each
// phase that it is told of, beside the one that it gets by asking.
#include <lateattach/tool.h>
#include <stdio.h>

static void on_phase(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	dprintf(1, "phase %s %d%s\n", event->process_phase.name, latt_current_phase(tool),
		event->replayed ? " replayed" : "");
}

int latt_tool_init(struct latt_tool *tool)
{
	if (latt_option(tool, "fail")) {
		latt_log(tool, "asked to fail");
		return -1;
	}
	dprintf(1, "tool\n");
	return latt_option(tool, "phases")
		       ? latt_subscribe(tool, LATT_EVENT_PROCESS_PHASE, on_phase, NULL)
		       : 0;
}

void latt_tool_fini(struct latt_tool *tool)
{
	dprintf(1, "~tool\n");
}
