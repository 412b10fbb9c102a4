// Events as the lines that scripts rely on.
#include <stdlib.h>

#include "proto/json.h"
#include "tests/unit/unit.h"

// `expected` has ' for ".
static void assert_line(struct latt_event event, const char *expected)
{
	char *line = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&line, &size);
	event.pid = 42;
	AUTO_JSON struct json_object *object = json_from_event(&event);
	json_print(object, stream);
	assert_int_equal(fclose(stream), 0);
	FOR_EACH (byte, line, size)
		if (*byte == '"')
			*byte = '\'';
	assert_string_equal(line, expected);
	free(line);
}

static void what_is_unknown_is_null(void **state)
{
	assert_line((struct latt_event){ LATT_EVENT_LIBRARY_LOAD, .replayed = true, .id = 3,
					 .time_ns = LATT_UNKNOWN, .seq = 1, .tool = "events",
					 .library = { "/lib/a.so", 0, 2, NULL } },
		    "{'seq':1,'time_ns':null,'pid':42,'event':'library_load','replayed':true,"
		    "'id':3,'tool':'events','path':'/lib/a.so','bias':'0x0','namespace':2,"
		    "'build_id':null}\n");
	assert_line((struct latt_event){ LATT_EVENT_PROCESS_EXIT, .time_ns = 9, .seq = 2,
					 .process_exit = { 0, LATT_UNKNOWN } },
		    "{'seq':2,'time_ns':9,'pid':42,'event':'process_exit','replayed':false,"
		    "'id':null,'status':0,'signal':null}\n");
}

static void the_end_of_a_replay_lists_its_gaps(void **state)
{
	assert_line((struct latt_event){ LATT_EVENT_REPLAY_END, .replay_end.incomplete = "why" },
		    "{'seq':0,'time_ns':0,'pid':42,'event':'replay_end','replayed':false,'id':null,"
		    "'incomplete':[{'part':'replay','reason':'why'}]}\n");
}

static void no_raw_control_or_stray_byte_gets_out(void **state)
{
	assert_line(
		(struct latt_event){ LATT_EVENT_LOG,
				     .log.message = "\n\x1b\x7f\xc2\x9b\xe2\x80\xa8\xff\u00e9" },
		"{'seq':0,'time_ns':0,'pid':42,'event':'log','replayed':false,'id':null,"
		"'message':'\\n\\u001b\\u007f\\u009b\\u2028\\\\xff\u00e9'}\n");
}

static void a_tools_fields_cannot_pose_as_ours(void **state)
{
	const struct latt_field fields[] = {
		{ "pid", LATT_FIELD_INT, { .integer = 1 } },
		{ "at", LATT_FIELD_ADDRESS, { .address = UINT64_MAX } },
		{ "pid", LATT_FIELD_STRING, { .string = "again" } },
	};
	assert_line((struct latt_event){ LATT_EVENT_RECORD, .record = { "mine", fields, 3 } },
		    "{'seq':0,'time_ns':0,'pid':42,'event':'record','replayed':false,'id':null,"
		    "'name':'mine','fields':{'pid':'again','at':'0xffffffffffffffff'}}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_unknown_is_null),
		cmocka_unit_test(the_end_of_a_replay_lists_its_gaps),
		cmocka_unit_test(no_raw_control_or_stray_byte_gets_out),
		cmocka_unit_test(a_tools_fields_cannot_pose_as_ours),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
