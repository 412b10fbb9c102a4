// A tool that uses each way in which it shares memory with the agent: the table, early and late in
// it; its own description; and structs that the agent makes, fills in or reads.
#include <lateattach/tool.h>

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), LATT_TOOL_MULTIPLE };

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_forward(tool, event);
}

static void on_object(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_log(tool, "%s %s", event->object.type, event->object.name);
}

static void on_call(struct latt_tool *tool, struct latt_call *call, void *context)
{
	struct latt_event event = { LATT_EVENT_CALL, .call = { call->function, call->tid, 5 } };
	latt_forward(tool, &event);
}

int latt_tool_init(struct latt_tool *tool)
{
	struct latt_library_info libc = { sizeof(libc) };
	int result = latt_find_library(tool, "libc.so*", NULL, &libc);
	const struct latt_field fields[] = {
		{ "word", LATT_FIELD_STRING, .string = latt_option(tool, "word") },
		{ "libc", LATT_FIELD_STRING, .string = libc.path },
		{ "in_main", LATT_FIELD_INT,
		  .integer = latt_current_phase(tool) == LATT_PHASE_MAIN },
	};
	return result ?: latt_emit(tool, "found", fields, 3)
		      ?: latt_every(tool, 1000, NULL, NULL)
		      ?: latt_subscribe(tool, LATT_EVENT_LIBRARY_LOAD, pass_on, NULL)
		      ?: latt_subscribe(tool, LATT_EVENT_OBJECT_CREATE, on_object, NULL)
		      ?: latt_hook(tool, "fflush", NULL, on_call, NULL, NULL, 0);
}
