// A tool with a typed wrapper that appends DIGIT. Lower digits run first.
//
//   function=PATTERN, in=PATTERN   what to wrap; way() everywhere by default
//   unwrap                         remove it again when a library is next unloaded
//   fail                           fail after wrapping
#include <lateattach/tool.h>

#ifndef DIGIT
#define DIGIT 1
#endif

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), .priority = -DIGIT };

static long (*volatile next)(long);

static long wrapper(long so_far)
{
	return next(so_far * 10 + DIGIT);
}

static void unwrap(struct latt_tool *tool, const struct latt_event *event, void *function)
{
	latt_log(tool, "unwrap %d", latt_unwrap(tool, function));
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *function = latt_option(tool, "function"), *in = latt_option(tool, "in");
	function = function ? function : "way";
	int result = latt_wrap(tool, function, in, wrapper, (void *)&next, 0);
	if (result)
		latt_log(tool, "latt_wrap gave %d", result);
	else if (latt_option(tool, "unwrap"))
		result = latt_subscribe(tool, LATT_EVENT_LIBRARY_UNLOAD, unwrap, (void *)function);
	return latt_option(tool, "fail") ? -1 : result;
}
