// Reports each allocation of over 5,000 bytes, numbered within its thread.
#include <lateattach/tool.h>

static void after(struct latt_tool *tool, const struct latt_operation *operation, void *context)
{
	long *count = latt_thread_data(tool);
	if (count && operation->kind == LATT_OPERATION_ALLOCATE && operation->size > 5000)
		latt_log(tool, "%ld: %s gave %lu bytes", ++*count, operation->call->function,
			 operation->size);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_on_operations(tool, LATT_OPERATIONS_ALLOCATOR, NULL, after, NULL);
}
