// Says which build it is, how often it has started, and what the interface makes of some calls.
//
//   word=TEXT   goes into the record
//   too_much    it also tries a record that is too large
//   fail        its initialiser fails
#include <lateattach/tool.h>
#include <string.h>

#ifndef BUILD
#define BUILD 0
#endif

#ifdef NEEDS_PLUGIN
extern int plugin_constructed;
int *const greets_needs = &plugin_constructed;
#endif

static int starts;
static struct latt_tool *finished;

static void ignore(struct latt_tool *tool, const struct latt_event *event, void *context)
{
}

static int emit_too_much(struct latt_tool *tool)
{
	static char text[70000];
	memset(text, 'x', sizeof(text) - 1);
	return latt_emit(tool, text, NULL, 0);
}

#define NUMBER(name, value)                \
	{                                  \
		name, LATT_FIELD_INT,      \
		{                          \
			.integer = (value) \
		}                          \
	}

int latt_tool_init(struct latt_tool *tool)
{
	latt_subscribe(tool, LATT_EVENT_KEY_CREATE, ignore, NULL);
	const struct latt_field fields[] = {
		NUMBER("build", BUILD),
		NUMBER("starts", ++starts),
		NUMBER("old_handle", finished ? latt_log(finished, "undead") : LATT_UNKNOWN),
		NUMBER("bad_kind", latt_subscribe(tool, LATT_EVENT_LOG, ignore, NULL)),
		NUMBER("too_much", latt_option(tool, "too_much") ? emit_too_much(tool) : 0),
		{ "address", LATT_FIELD_ADDRESS, { .address = 0xfedcba9876543210 } },
		{ "word", LATT_FIELD_STRING, { .string = latt_option(tool, "word") } },
	};
	if (latt_option(tool, "fail")) {
		latt_log(tool, "told to fail");
		return -1;
	}
	return latt_emit(tool, "hello", fields, sizeof(fields) / sizeof(fields[0]));
}

void latt_tool_fini(struct latt_tool *tool)
{
	finished = tool;
	latt_log(tool, "goodbye");
}
