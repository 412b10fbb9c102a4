// Makes the program believe that it is process 1.
#include <lateattach/tool.h>
#include <string.h>

static int always_one(void)
{
	return 1;
}

static void *on_binding(struct latt_tool *tool, const struct latt_binding_info *binding,
			void *context)
{
	return strcmp(binding->symbol, "getpid") == 0 ? (void *)always_one : binding->address;
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_on_binding(tool, on_binding, NULL);
}
