// A tool that says on the program's own output when it starts and finishes; and, if asked, each
// phase that it is told of, beside the one that it gets by asking, or each library's constructors.
#include <lateattach/tool.h>
#include <stdio.h>
#include <string.h>

static void on_phase(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	dprintf(1, "phase %s %d%s\n", event->process_phase.name, latt_current_phase(tool),
		event->replayed ? " replayed" : "");
}

static void on_bracket(struct latt_tool *tool, const struct latt_event *event, void *sign)
{
	if (!event->replayed)
		dprintf(1, "%s %s\n", (const char *)sign, basename(event->library.path));
}

int latt_tool_init(struct latt_tool *tool)
{
	if (latt_option(tool, "fail")) {
		latt_log(tool, "asked to fail");
		return -1;
	}
	dprintf(1, "tool\n");
	if (latt_option(tool, "brackets")) {
		latt_subscribe(tool, LATT_EVENT_LIBRARY_INIT_BEGIN, on_bracket, "{");
		latt_subscribe(tool, LATT_EVENT_LIBRARY_INIT_END, on_bracket, "}");
	}
	return latt_option(tool, "phases")
		       ? latt_subscribe(tool, LATT_EVENT_PROCESS_PHASE, on_phase, NULL)
		       : 0;
}

void latt_tool_fini(struct latt_tool *tool)
{
	dprintf(1, "~tool\n");
}
