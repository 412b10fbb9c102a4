// Asks for libraries only from within its first live callback for a key.
#include <lateattach/tool.h>
#include <stdatomic.h>

static atomic_bool subscribed;

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_forward(tool, event);
}

static void on_replay_end(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_log(tool, "replay_end");
}

static void on_key(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	if (!event->replayed && !atomic_exchange(&subscribed, true))
		latt_subscribe(tool, LATT_EVENT_LIBRARY_LOAD, pass_on, NULL);
}

int latt_tool_init(struct latt_tool *tool)
{
	subscribed = false;
	return latt_subscribe(tool, LATT_EVENT_KEY_CREATE, on_key, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_REPLAY_END, on_replay_end, NULL);
}
