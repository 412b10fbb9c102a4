// What a reply says is incomplete.
#include "cli/views/views.h"

void view_gaps(FILE *stream, struct json_object *reply)
{
	if (json_count(json_member(reply, "incomplete")))
		fputs("\nincomplete:\n", stream);
	FOR_EACH_JSON (gap, json_member(reply, "incomplete")) {
		print_known(stream, "  ", gap, "part", ": ");
		print_known(stream, "", gap, "reason", "");
		fputc('\n', stream);
	}
}

void view_gaps_briefly(struct json_object *reply)
{
	FOR_EACH_JSON (gap, json_member(reply, "incomplete"))
		message("%s: %s", json_member_text(gap, "part"), json_member_text(gap, "reason"));
}
