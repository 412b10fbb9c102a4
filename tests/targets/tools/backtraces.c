// Sends the stack of each call of getppid(). It hooks qsort() too, to put a return stub on a stack.
#include <inttypes.h>
#include <lateattach/tool.h>
#include <stdio.h>

#define CAPACITY 100

static void send_stack(struct latt_tool *tool, struct latt_call *call, void *context)
{
	uint64_t frames[CAPACITY];
	bool truncated;
	char text[CAPACITY * 20] = "", *end = text;
	int count = latt_backtrace(tool, NULL, frames, CAPACITY, &truncated);
	for (int i = 0; i < count; i++)
		end += sprintf(end, "%" PRIx64 " ", frames[i]);
	struct latt_field fields[] = { { "frames", LATT_FIELD_STRING, { .string = text } },
				       { "truncated", LATT_FIELD_INT, { .integer = truncated } } };
	latt_emit(tool, "stack", fields, 2);
}

static void do_nothing(struct latt_tool *tool, struct latt_call *call, void *context)
{
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_hook(tool, "getppid", NULL, NULL, send_stack, NULL, 0) ||
	       latt_hook(tool, "qsort", NULL, NULL, do_nothing, NULL, 0);
}
