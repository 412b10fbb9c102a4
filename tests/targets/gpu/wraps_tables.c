// A tool that asks for every API table, and wraps one function of each runtime.
#include <lateattach/tool.h>
#include <stdatomic.h>
#include <string.h>

#ifndef PRIORITY
#define PRIORITY 0
#endif

#define CORE_SIGNAL_LOAD_RELAXED 41 // Its word in CoreApiTable, as <hsa/hsa_api_trace.h> has it.

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), .priority = PRIORITY };

static struct latt_tool *_Atomic self;
static int64_t (*next_load)(uint64_t);
static int (*next_count)(int *);
static void (*next_mark)(const char *);

static void say(const char *function)
{
	struct latt_tool *tool = self;
	if (tool)
		latt_log(tool, "%s", function);
}

static int64_t load(uint64_t signal)
{
	say("hsa_signal_load_relaxed");
	return next_load(signal);
}

static int count(int *ret)
{
	say("hipGetDeviceCount");
	return next_count(ret);
}

static void mark(const char *text)
{
	say("roctxMarkA");
	next_mark("changed");
}

static void replace(void **entry, void *wrapper, void *next)
{
	memcpy(next, entry, sizeof(*entry));
	*entry = wrapper;
}

static void on_tables(struct latt_tool *tool, const struct latt_api_tables *tables, void *unused)
{
	if (tables->type == LATT_API_HSA) {
		void **const *root = tables->tables[0];
		replace(&root[2][CORE_SIGNAL_LOAD_RELAXED], load, &next_load);
	} else if (tables->type == LATT_API_HIP) {
		replace(latt_api_entry(tables, "hipGetDeviceCount"), count, &next_count);
	} else {
		replace(latt_api_entry(tables, "roctxMarkA"), mark, &next_mark);
	}
	const struct latt_field fields[] = {
		{ "type", LATT_FIELD_INT, { tables->type } },
		{ "version", LATT_FIELD_STRING, .string = tables->version },
		{ "instance", LATT_FIELD_INT, { (int64_t)tables->instance } },
		{ "tables", LATT_FIELD_INT, { (int64_t)tables->table_count } },
	};
	latt_emit(tool, "tables", fields, sizeof(fields) / sizeof(*fields));
}

int latt_tool_init(struct latt_tool *tool)
{
	self = tool;
	if (latt_option(tool, "initialise") && latt_runtime_initialise(tool, "hsa"))
		return -1;
	return latt_api_tables(tool, LATT_API_HSA | LATT_API_HIP | LATT_API_ROCTX, on_tables, NULL);
}

void latt_tool_fini(struct latt_tool *tool)
{
	self = NULL;
}
