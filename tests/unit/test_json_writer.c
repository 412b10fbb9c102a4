// One description gives the same JSON, whether it is built or deferred.
#include <stdlib.h>

#include "proto/json_writer.h"
#include "tests/unit/unit.h"

static void write_sample(struct json_writer *writer, const char *key, const void *text)
{
	json_begin_object(writer, key);
	json_begin_array(writer, "empty");
	json_end_array(writer);
	json_begin_array(writer, "list");
	json_put_int(writer, NULL, -7);
	json_put_int(writer, NULL, LATT_UNKNOWN);
	json_begin_object(writer, NULL);
	json_end_object(writer);
	json_put_bool(writer, NULL, true);
	json_put_pointer(writer, NULL, 0);
	json_put_address(writer, NULL, 0);
	json_put_pointer(writer, NULL, UINT64_MAX);
	json_end_array(writer);
	json_put_text(writer, "text", text);
	json_put_text(writer, "none", NULL);
	AUTO_JSON struct json_object *tree = json_tokener_parse("{\"a\": [1.5, false]}");
	json_put_tree(writer, "tree", tree);
	json_end_object(writer);
}

static void assert_sample(struct json_object *(*make)(json_writing *, const void *))
{
	AUTO_JSON struct json_object *reply = json_object_new_object();
	json_add(reply, "before", json_int(1));
	json_add(reply, "sample", make(write_sample, "\"\n\033\xff\xc3\xa9"));
	json_add(reply, "after", json_int(2));
	char *line = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&line, &size);
	json_print(reply, stream);
	assert_int_equal(fclose(stream), 0);
	assert_string_equal(line, "{\"before\":1,\"sample\":{\"empty\":[],"
				  "\"list\":[-7,null,{},true,null,\"0x0\",\"0xffffffffffffffff\"],"
				  "\"text\":\"\\\"\\n\\u001b\\\\xff\xc3\xa9\",\"none\":null,"
				  "\"tree\":{\"a\":[1.5,false]}},\"after\":2}\n");
	free(line);
}

static void built(void **state)
{
	assert_sample(json_build);
}

static void deferred(void **state)
{
	assert_sample(json_defer);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(built), cmocka_unit_test(deferred) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
