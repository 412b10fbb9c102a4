// The reader of merged views. What it accepts can be shown and compared, and reopens as itself.
#include "cli/merge/compare.h"
#include "cli/merge/merger.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "tests/fuzz/fuzz.h"

static struct json_object *reopen(struct json_object *view)
{
	struct merger *merger = merger_create(json_member_text(view, "merged"));
	struct json_object *again =
		merger && !merger_add_merged(merger, view) ? merger_finish(merger, false) : NULL;
	merger_destroy(merger);
	return again;
}

static void show(struct json_object *view, struct json_object *base)
{
	FILE *nowhere = fopen("/dev/null", "we");
	REQUIRE(nowhere);
	view_merged(nowhere, view, &(struct command){ 0 });
	view_merged(nowhere, view, &(struct command){ .given = OPTION_ALL });
	AUTO_JSON struct json_object *compared = merged_compare(base, view);
	view_compared(nowhere, compared, &(struct command){ 0 });
	fclose(nowhere);
}

// One view, or two with a NUL between them.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = calloc(size + 2, 1);
	REQUIRE(text);
	memcpy(text, data, size);
	AUTO_JSON struct json_object *first = json_tokener_parse(text);
	AUTO_JSON struct json_object *second = json_tokener_parse(text + strlen(text) + 1);
	AUTO_JSON struct json_object *view = reopen(first), *base = reopen(second);
	if (!view)
		return 0;
	show(view, base ?: view);
	AUTO_JSON struct json_object *again = reopen(view);
	REQUIRE(again);
	return 0;
}
