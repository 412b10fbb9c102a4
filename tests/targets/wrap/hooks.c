// A tool whose hooks record each call, and spoil every register and errno as they do.
#include <lateattach/tool.h>
#include <string.h>

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), LATT_TOOL_MULTIPLE };

static void record(struct latt_tool *tool, const char *name, const struct latt_call *call)
{
	const struct latt_field fields[] = {
		{ "function", LATT_FIELD_STRING, .string = call->function },
		{ "first", LATT_FIELD_INT, .integer = (int64_t)call->arguments[0] },
		{ "result", LATT_FIELD_INT, .integer = (int64_t)call->result },
		{ "returned", LATT_FIELD_INT, .integer = call->returned },
		{ "tid", LATT_FIELD_INT, .integer = call->tid },
		{ "number", LATT_FIELD_INT, .integer = (int64_t)call->data },
	};
	latt_emit(tool, name, fields, sizeof(fields) / sizeof(fields[0]));
	errno = EDOM;
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroall" : : : "xmm0", "xmm1", "xmm2", "xmm3");
}

// Each thread numbers its calls.
static void enter(struct latt_tool *tool, struct latt_call *call, void *context)
{
	uint64_t *count = latt_thread_data(tool);
	call->data = ++*count;
	record(tool, "enter", call);
}

static void leave(struct latt_tool *tool, struct latt_call *call, void *context)
{
	record(tool, "leave", call);
}

static void after(struct latt_tool *tool, const struct latt_operation *operation, void *context)
{
	const struct latt_field fields[] = {
		{ "function", LATT_FIELD_STRING, .string = operation->call->function },
		{ "kind", LATT_FIELD_INT, .integer = operation->kind },
		{ "object", LATT_FIELD_ADDRESS, .address = (uint64_t)operation->object },
		{ "old_object", LATT_FIELD_ADDRESS, .address = (uint64_t)operation->old_object },
		{ "size", LATT_FIELD_INT, .integer = (int64_t)operation->size },
		{ "fd", LATT_FIELD_INT, .integer = operation->fd },
		{ "path", LATT_FIELD_STRING, .string = operation->path },
		{ "failed", LATT_FIELD_INT, .integer = operation->failed },
	};
	latt_emit(tool, "operation", fields, sizeof(fields) / sizeof(fields[0]));
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *in = latt_option(tool, "in"), *functions = latt_option(tool, "function");
	if (functions)
		return latt_hook(tool, functions, in, enter, leave, NULL, 0);
	return latt_on_operations(
		tool, LATT_OPERATIONS_ALLOCATOR | LATT_OPERATIONS_PTHREAD | LATT_OPERATIONS_FILE,
		NULL, after, NULL);
}
