// Ends its own ticks at the third.
#include <lateattach/tool.h>

static void tick(struct latt_tool *tool, void *context)
{
	static int count;
	if (++count < 3)
		latt_log(tool, "tick");
	else
		latt_log(tool, "ended with %d", latt_every(tool, 0, NULL, NULL));
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_every(tool, 0, tick, NULL) == -EINVAL ? latt_every(tool, 1, tick, NULL) : -1;
}
