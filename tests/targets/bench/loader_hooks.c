// A tool that counts its calls from every loader hook.
#include <lateattach/tool.h>

static long events, bindings;

static void on_event(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	events += !event->replayed;
}

static void *on_binding(struct latt_tool *tool, const struct latt_binding_info *binding,
			void *context)
{
	bindings += !binding->replayed;
	return binding->address;
}

int latt_tool_init(struct latt_tool *tool)
{
	static const enum latt_event_kind kinds[] = {
		LATT_EVENT_LOADER_STATE,       LATT_EVENT_LIBRARY_LOAD,
		LATT_EVENT_LIBRARY_INIT_BEGIN, LATT_EVENT_LIBRARY_INIT_END,
		LATT_EVENT_LIBRARY_FINI_BEGIN, LATT_EVENT_LIBRARY_FINI_END,
	};
	events = bindings = 0;
	int result = latt_on_binding(tool, on_binding, NULL);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]) && !result; i++)
		result = latt_subscribe(tool, kinds[i], on_event, NULL);
	return result;
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "%ld %ld", events, bindings);
}
