// A tool that asks about the runtime that its options name, and logs what comes of that.
#include <lateattach/tool.h>

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), LATT_TOOL_MULTIPLE };

static void say(struct latt_tool *tool, void *text)
{
	latt_log(tool, "%s", (const char *)text);
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *name = latt_option(tool, "name"), *component = latt_option(tool, "component");
	latt_log(tool, "state %d", latt_runtime_state(tool, name));
	if (latt_option(tool, "initialise")) {
		int result = latt_runtime_initialise(tool, name);
		latt_log(tool, "initialise %d, state %d", result, latt_runtime_state(tool, name));
	}
	if (latt_option(tool, "twice"))
		latt_runtime_load(tool, name, LATT_RUNTIME_INITIALISED, component);
	if (component)
		return latt_runtime_load(tool, name, LATT_RUNTIME_INITIALISED, component);
	return latt_runtime_when(tool, name, LATT_RUNTIME_LOADED, say, "loaded") ||
	       latt_runtime_when(tool, name, LATT_RUNTIME_INITIALISED, say, "initialised");
}

void latt_tool_fini(struct latt_tool *tool)
{
	latt_log(tool, "fini");
}
